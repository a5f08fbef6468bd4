"""What a training step asks of a GPU, counted without one.

    python -m benchmarks.gpu FOLDER --prepare
    python -m benchmarks.operations FOLDER

The step runs on PyTorch's "meta" device, whose tensors have shapes and no values, and so takes the
path that it would on CUDA. Batching and the optimiser are included.
"""

import argparse
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import workloads
from tqa_lib.training.optimizer import Adam

aten = torch.ops.aten
_SHAPES: Any = importlib.import_module("torch.fx.experimental._config")
_ALLOCATIONS = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten._unsafe_view}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Count(NamedTuple):
    operations: float
    """Those that start work on the device. Views and allocations start none."""
    waits: float
    """Reads of a value or a size from the device, and copies to it that block."""


class Counter(TorchDispatchMode):
    """A value that is read back from the device is made up, so that the step can go on."""

    def __init__(self) -> None:
        super().__init__()
        self.operations = self.waits = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, kind = kwargs or {}, op.overloadpacket
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        on_device = [each for each in given if each.is_meta]
        target = kwargs.get("device", torch.device("meta" if on_device else "cpu")).type
        if target != "meta" and not on_device:
            return op(*args, **kwargs)
        self.operations += not (op.is_view or kind in _ALLOCATIONS)
        if target == "cpu" or kind is aten._local_scalar_dense:
            self.waits += 1
            return op(torch.zeros_like(args[0], device="cpu"), *args[1:], **kwargs)
        from_host = any(each.is_cpu and each.dim() for each in given)
        masks = kind in _INDEXING and any(each.dtype == torch.bool for each in given[1:])
        if masks or kind is aten.nonzero or (from_host and not kwargs.get("non_blocking")):
            self.waits += 1
        with _SHAPES.patch(meta_nonzero_assume_all_nonzero=True):
            return op(*args, **kwargs)


class _OneKernel(torch.autograd.Function):
    """Stands in for a fused recurrent kernel, which "meta" would take apart into its steps."""

    @staticmethod
    def forward(ctx: Any, shape: tuple[int, ...], *inputs: Tensor) -> Tensor:
        ctx.shapes = [each.shape for each in inputs]
        return inputs[0].new_zeros(shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient.neg()
        return None, *(gradient.new_empty(shape) for shape in ctx.shapes)


class _AsOnCuda(TorchFunctionMode):
    def __init__(self, counter: Counter) -> None:
        super().__init__()
        self.counter = counter

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if call in (torch.lstm, torch.gru):
            packed, _, start, weights, *_ = args
            start = start if isinstance(start, Tensor) else start[0]
            shape = len(packed), 2 * start.shape[2]
            return _OneKernel.apply(shape, packed, *weights), start
        if call is torch.tensor and str(kwargs.get("device")) == "meta":
            self.counter.waits += 1
        return call(*args, **kwargs)


def count(step: Callable[[], object], steps: int = 1) -> Count:
    with Counter() as counter, _AsOnCuda(counter):
        for _ in range(steps):
            step()
    return Count(counter.operations / steps, counter.waits / steps)


def count_training(workload: workloads.Workload, steps: int) -> Count:
    model, batches = workload.model().to("meta"), workload.batches("meta")
    optimizer = Adam(model, workload.clip)
    next(batches)  # What is sent only once is no part of a step.

    def step() -> None:
        workload.loss(model, next(batches)).backward()
        optimizer.step(1e-3)

    return count(step, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="from `python -m benchmarks.gpu --prepare`")
    parser.add_argument("--steps", type=int, default=4, help="the figures are means over these")
    args = parser.parse_args()
    print(f"{'a step of':<28}{'operations':>11}{'waits':>7}")
    for name, workload in workloads.load(args.folder).items():
        operations, waits = count_training(workload, max(args.steps, 1))
        print(f"{name:<28}{operations:11.0f}{waits:7.1f}", flush=True)


if __name__ == "__main__":
    main()
