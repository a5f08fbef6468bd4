"""Measuring work in a process of its own, with nothing cached."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tqa_lib.base.cache import cache_home


class Cost(NamedTuple):
    """CPU seconds and peak resident memory of a whole process, imports included."""

    seconds: float
    megabytes: float


def cost(work: Callable[..., object], *arguments: Any) -> Cost:
    """Call a module's function in a new process with one thread."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, work, *arguments).result()


@contextmanager
def cold_cache() -> Iterator[Path]:
    """Use an empty cache, but for the spaCy pipelines."""
    usual = cache_home()
    with tempfile.TemporaryDirectory() as folder:
        (usual / "pipelines").mkdir(parents=True, exist_ok=True)
        Path(folder, "pipelines").symlink_to(usual / "pipelines")
        os.environ["TQA_CACHE"] = folder
        try:
            yield Path(folder)
        finally:
            os.environ["TQA_CACHE"] = str(usual)


def _measure(work: Callable[..., object], *arguments: Any) -> Cost:
    work(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(
        time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    )
