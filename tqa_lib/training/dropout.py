"""Dropout that spends 16 random bits an element. On a CPU, drawing them is most of its cost."""

import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


class Dropout(nn.Module):
    """`nn.Dropout`, with the rate rounded down to a multiple of 1/65536 on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if x.device.type != "cpu":
            return nn.functional.dropout(x, self.rate)
        dropped = int(self.rate * _LEVELS)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep = (draws >= dropped - _LEVELS // 2).view(torch.uint8).to(x.dtype)
        return x * keep.mul_(_LEVELS / (_LEVELS - dropped))
