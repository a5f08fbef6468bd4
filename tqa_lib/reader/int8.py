"""Linear layers in 8-bit integers, which a CPU multiplies about twice as fast as float32.

Each token has its own scale. So a text's result does not depend on the rest of its batch, and the
huge activations of a few tokens cost the others no precision.
"""

import platform

import torch
from torch import Tensor, nn


def runs_on(device: str) -> bool:
    """The integer kernels are oneDNN's, for x86 processors."""
    is_x86 = device == "cpu" and platform.machine() == "x86_64"
    return is_x86 and torch.backends.mkldnn.is_available()


class Linear:
    """A matrix with a scale for each row.

    Its entries have 7 bits: without VNNI, a processor adds two products in 16, which must not
    overflow.
    """

    def __init__(self, *weights: Tensor) -> None:
        weight = torch.cat(weights)
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 63
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        whole = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(whole, None)

    def __call__(self, x_ND: Tensor) -> Tensor:
        scales_N1 = x_ND.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
        whole = (x_ND / scales_N1).add_(128.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32,
            "none", [], "",
        )  # fmt: skip
        return product.mul_(scales_N1)


class _Layer(nn.Module):
    weight = None  # T5 looks at it.

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.linear, self.bias = Linear(layer.weight.detach()), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        product = self.linear(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], -1)
        return product if self.bias is None else product.add_(self.bias)


def quantise(model: nn.Module) -> None:
    """Replace a model's linear layers. It can then only be run, on the CPU."""
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear):
                setattr(parent, name, _Layer(layer))
