"""A bidirectional GRU that is fast on a CPU.

PyTorch has no fused CPU kernel for a GRU: it records a dozen small operations per step and
direction, and its backward pass over packed sequences grows with the square of their length.
Here both directions advance in one product, and the gradient is written out, so that all of it
but the recurrence is a few large operations. On a GPU the same weights go to cuDNN.

Shapes: B sequences, T steps, N real tokens, D input width, H hidden width.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tqa_lib.training import devices

_tanh_backward = torch.ops.aten.tanh_backward.default
_sigmoid_backward = torch.ops.aten.sigmoid_backward.default


class BiGRU(nn.Module):
    """Computes what `nn.GRU` does on packed sequences, with its weights."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden, batch_first=True, bidirectional=True)

    def forward(self, inputs_BTD: Tensor, lengths_B: Tensor) -> tuple[Tensor, Tensor]:
        """Every state (B, T, 2H), zero at padding, and each direction's last state (B, 2H).

        `lengths_B` is on the CPU, and no length is zero.
        """
        count, steps, _ = inputs_BTD.shape
        lengths, order = lengths_B.sort(descending=True, stable=True)
        running = torch.arange(int(lengths[0]))[:, None] < lengths
        step, rank = running.nonzero(as_tuple=True)
        # The position that each direction reads at each step, in the flattened input.
        read_2N = order[rank] * steps + torch.stack([step, lengths[rank] - 1 - step])
        fused = devices.prefers_fused(inputs_BTD.device)
        run = self._fused if fused else self._stepped
        states = run(inputs_BTD.flatten(0, 1), read_2N, running.sum(1))

        ends = torch.stack([lengths_B - 1, torch.zeros_like(lengths_B)], dim=1)
        last_B2 = 2 * (torch.arange(count)[:, None] * steps + ends) + torch.arange(2)
        last = states.index_select(0, devices.moved(last_B2.flatten(), states.device))
        return states.view(count, steps, -1), last.view(count, -1)

    def _stepped(self, inputs: Tensor, read_2N: Tensor, sizes: Tensor) -> Tensor:
        """From a row for each position to one for each position and direction."""
        inputs_2ND = nn.functional.embedding(read_2N, inputs)
        gates = torch.baddbmm(
            self._both("bias_ih")[:, None], inputs_2ND, self._both("weight_ih").mT
        )
        weight, bias = self._both("weight_hh"), self._both("bias_hh")
        states_2NH = _Recurrence.apply(gates, weight, bias, sizes.tolist())
        slots = (2 * read_2N + torch.arange(2)[:, None]).flatten()
        states = states_2NH.new_zeros(2 * len(inputs), self.gru.hidden_size)
        return states.index_copy_(0, slots, states_2NH.flatten(0, 1))

    def _fused(self, inputs: Tensor, read_2N: Tensor, sizes: Tensor) -> Tensor:
        """The same. `pack_padded_sequence` and its inverse would each wait for the GPU."""
        read_N, hidden = devices.moved(read_2N[0], inputs.device), self.gru.hidden_size
        weights: list[Tensor] = list(self.gru.parameters())
        packed = inputs.index_select(0, read_N).to(weights[0].dtype)
        start, learns = packed.new_zeros(2, int(sizes[0]), hidden), torch.is_grad_enabled()
        with devices.recurrent_kernel(inputs.device):
            states, _ = torch.gru(packed, sizes, start, weights, True, 1, 0.0, learns, True)
        placed = states.new_zeros(len(inputs), 2 * hidden).index_copy_(0, read_N, states)
        return placed.view(-1, hidden)

    def _both(self, name: str) -> Tensor:
        return torch.stack([getattr(self.gru, f"{name}_l0{side}") for side in ("", "_reverse")])


class _Recurrence(torch.autograd.Function):
    """From the inputs' share of the gates (2, N, 3H), ordered by step, to the states (2, N, H).

    `sizes` is the number of sequences still running at each step. The steps are computed in the
    weights' own precision: their products are too small to gain from bfloat16.
    """

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, gates: Tensor, weight: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        width = weight.shape[2]
        parts = [2 * width, width]
        states = gates.new_empty(2, sum(sizes), width)
        state = weight.new_zeros(2, sizes[0], width)
        transposed, bias, minus_one = weight.mT.contiguous(), bias[:, None], weight.new_tensor(-1)
        steps = []
        for given, output in zip(gates.split(sizes, 1), states.split(sizes, 1), strict=True):
            before = state[:, : given.shape[1]]
            given_gates, given_new = given.to(weight.dtype).split_with_sizes(parts, 2)
            own_gates, own_new = torch.baddbmm(bias, before, transposed).split_with_sizes(parts, 2)
            reset, update = torch.add(given_gates, own_gates).sigmoid_().chunk(2, dim=2)
            new = torch.addcmul(given_new, reset, own_new)
            new = torch.add(minus_one, new.add_(new).sigmoid_(), alpha=2)  # A faster tanh.
            state = torch.lerp(new, before, update)
            output.copy_(state)
            if any(ctx.needs_input_grad):
                steps += [before, reset, update, new, own_new]
        ctx.save_for_backward(weight, *steps)
        ctx.sizes = sizes
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        weight, *steps = ctx.saved_tensors
        width = weight.shape[2]
        d_gates = d_states.new_empty(2, sum(ctx.sizes), 3 * width)
        d_weight, d_bias = torch.zeros_like(weight), weight.new_zeros(2, ctx.sizes[0], 3 * width)
        carried = weight.new_zeros(2, 0, width)
        d_outputs, d_givens = d_states.split(ctx.sizes, 1), d_gates.split(ctx.sizes, 1)
        for step in reversed(range(len(ctx.sizes))):
            before, reset, update, new, own_new = steps[5 * step : 5 * step + 5]
            d_state = d_outputs[step].to(weight.dtype, copy=True)
            d_state[:, : carried.shape[1]].add_(carried)
            kept = d_state * update
            d_new = _tanh_backward(d_state - kept, new)
            d_update = _sigmoid_backward(d_state * (before - new), update)
            d_reset = _sigmoid_backward(d_new * own_new, reset)
            d_own = torch.cat([d_reset, d_update, d_new], dim=2)
            d_givens[step].copy_(d_own)
            d_own[:, :, 2 * width :].mul_(reset)  # The one gate in which the two shares differ.
            d_weight.baddbmm_(d_own.mT, before)
            d_bias[:, : d_own.shape[1]].add_(d_own)
            carried = kept.baddbmm_(d_own, weight)
        return d_gates, d_weight, d_bias.sum(dim=1), None
