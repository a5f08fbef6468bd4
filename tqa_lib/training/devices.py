"""Feeding a GPU without waiting for it."""

import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def prefers_fused(device: torch.device | str) -> bool:
    """Whether a few large kernels that do some needless work beat many small ones that do none."""
    return torch.device(device).type != "cpu"


def moved(value: T, device: torch.device | str) -> T:
    """A tensor, or named tuples of them, on the device.

    A copy from ordinary memory would first wait for all that the GPU has been given to do.
    """
    held: Any = value
    if isinstance(held, Tensor):
        pins = held.is_cpu and torch.device(device).type == "cuda"
        held = (held.pin_memory() if pins else held).to(device, non_blocking=True)
    elif isinstance(held, tuple):
        held = type(held)(*(moved(part, device) for part in held))
    return held


def ahead(batches: Iterable[T], device: str) -> Iterator[T]:
    """For a GPU, a thread makes each batch while the one before is used. No batch may be None."""
    if not prefers_fused(device):
        yield from batches
        return
    source = iter(batches)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, source, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield batch


def without_autocast(device: torch.device) -> torch.autocast:
    """A block in which each operation keeps the precision of its inputs."""
    return torch.autocast("cpu" if device.type == "meta" else device.type, enabled=False)


@contextmanager
def recurrent_kernel(device: torch.device) -> Iterator[None]:
    """A block that calls cuDNN's LSTM or GRU.

    Autocast would run those in float16, whose gradients underflow without loss scaling.
    """
    with warnings.catch_warnings():
        # They copy weights that do not lie side by side, which at these sizes costs little.
        warnings.filterwarnings("ignore", "RNN module weights are not part")
        with without_autocast(device):
            yield
