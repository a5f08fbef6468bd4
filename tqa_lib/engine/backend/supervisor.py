"""One job, as it runs in a Ray Tune actor."""

import ctypes
import gc
import importlib.util
import math
import os
import platform
import random
import shutil
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import ray
from ray import cloudpickle, tune

from tqa_lib.base import files
from tqa_lib.engine.backend.code_snapshot import import_from_snapshot
from tqa_lib.engine.backend.embedded import REAL_HOME
from tqa_lib.engine.backend.transfer import Parcel, Route, Shelf
from tqa_lib.engine.store.provenance import processor
from tqa_lib.engine.store.records import EpochRecord, Result, StoredOutcomes
from tqa_lib.engine.store.workspace import CHECKPOINT, load, save
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.trial import Epoch, Trial

_LOG_TAIL = 4000


@dataclass(frozen=True, repr=False)
class Ticket:
    """All that a worker is told about a job."""

    identity: str
    seed: int
    split: str
    is_stage: bool
    work: bytes
    """The pickled function and config, to be opened once the snapshot can be imported."""
    snapshot: Parcel
    data: Parcel | None
    stages: Mapping[str, Parcel]
    directory: Path


class _Progress(pydantic.BaseModel):
    """Stored with each checkpoint."""

    file: str
    history: list[EpochRecord]


class _Pruned(BaseException):
    """Tune has stopped the job. Kept apart from a `sys.exit` in the job's own code."""


def run(config: dict[str, Any], route: Route) -> None:
    """The Tune trainable. It reports each epoch, and last how the job ended."""
    ticket: Ticket = config["ticket"]
    shelf = route.shelf(ticket.identity)
    log = shelf.scratch / "log.txt"
    ending: dict[str, Any] = {"done": True, "status": "finished"}
    try:
        _Attempt(ticket, route, shelf).run(log)
    except _Pruned:
        sys.exit()
    except (Exception, SystemExit) as error:
        printed = log.read_text(errors="replace")[-_LOG_TAIL:] if log.exists() else ""
        ending |= {
            "status": "failed",
            "error": f"{type(error).__name__}: {error}".strip(": ")[:500],
            "details": f"{printed}\n{traceback.format_exc()[-_LOG_TAIL:]}".lstrip(),
        }
    finally:
        files.remove(shelf.scratch)
        _free_memory()
    tune.report(ending)


class _Attempt:
    def __init__(self, ticket: Ticket, route: Route, shelf: Shelf) -> None:
        self._ticket, self._route, self._shelf = ticket, route, shelf
        self._history: list[EpochRecord] = []
        self._began = time.monotonic()

    def run(self, log: Path) -> None:
        ticket, receive = self._ticket, self._route.receive
        files.remove(self._shelf.scratch)
        result = self._shelf.scratch / "result"
        (result / "output").mkdir(parents=True)
        _restore_surroundings(ticket)
        import_from_snapshot(receive(ticket.snapshot))
        trial = Trial(
            ticket.seed,
            result / "output",
            data=receive(ticket.data) if ticket.data else None,
            split=ticket.split,
            stages={name: receive(parcel) for name, parcel in ticket.stages.items()},
            device=_device(),
            checkpoint=self._resume(),
            on_epoch=self._end_epoch,
        )
        with _printing_to(log):
            train, config = cloudpickle.loads(ticket.work)
            random.seed(ticket.seed)
            np.random.seed(ticket.seed)
            returned = train(config, trial)
        if log.stat().st_size:
            log.rename(result / "log.txt")
        self._store(returned, result, trial.device)

    def _resume(self) -> Path | None:
        """The newest checkpoint that is whole. The epochs behind it are reported again."""
        for name in sorted(self._checkpoints(), reverse=True):
            folder = self._shelf.get(name)
            if files.is_whole(folder) and (progress := load(_Progress, folder / "progress.json")):
                self._history = progress.history
                self._began -= self._history[-1].seconds
                for epoch in self._history:
                    self._report(epoch)
                # A copy, because the job may write its next checkpoint over the one it was given.
                return Path(shutil.copy(folder / "state" / progress.file, self._shelf.scratch))
        return None

    def _end_epoch(self, epoch: Epoch) -> None:
        for name, value in epoch.metrics.items():
            if not math.isfinite(value):
                problem = "NaN" if math.isnan(value) else "infinite"
                raise FloatingPointError(f"{name} is {problem} in epoch {epoch.number}")
        record = EpochRecord(
            number=epoch.number,
            total=epoch.total,
            time=time.time(),
            seconds=time.monotonic() - self._began,
            metrics=dict(epoch.metrics),
        )
        self._history.append(record)
        if epoch.checkpoint:
            self._keep_checkpoint(epoch.checkpoint)
        self._report(record)

    def _report(self, epoch: EpochRecord) -> None:
        message: dict[str, Any] = {"epoch": epoch.number, "record": epoch.model_dump_json()}
        # Others wait for a stage, and after its last epoch a trial has been paid for.
        prunable = not self._ticket.is_stage and epoch.number < epoch.total
        if prunable and "score" in epoch.metrics:
            message["score"] = epoch.metrics["score"]
        try:
            tune.report(message)
        except SystemExit:
            raise _Pruned from None

    def _keep_checkpoint(self, file: Path) -> None:
        folder = self._shelf.scratch / "checkpoint"
        (folder / "state").mkdir(parents=True)
        shutil.move(file, folder / "state")
        save(_Progress(file=Path(file).name, history=self._history), folder / "progress.json")
        files.seal(folder)
        name = f"{CHECKPOINT}{len(self._history):06}"
        self._shelf.put(folder, name)
        for older in self._checkpoints() - {name}:
            self._shelf.drop(older)

    def _checkpoints(self) -> set[str]:
        return {name for name in self._shelf.names() if name.startswith(CHECKPOINT)}

    def _store(self, returned: Any, folder: Path, device: str) -> None:
        if self._ticket.is_stage:
            metrics = returned or {}
        elif isinstance(returned, Outcomes):
            metrics = returned.metrics
            save(StoredOutcomes.of(returned), folder / "outcomes.json")
        else:
            raise TypeError(f"train must return Outcomes, not {type(returned).__name__}")
        result = Result(
            ended=time.time(),
            seconds=time.monotonic() - self._began,
            hardware=_hardware(device),
            host=platform.node(),
            history=self._history,
            metrics=metrics,
        )
        save(result, folder / "result.json")
        files.seal(folder)
        self._shelf.put(folder, "result")


def _restore_surroundings(ticket: Ticket) -> None:
    """Give the job the user's home and working folder, both of which Ray was started without."""
    if home := os.environ.get(REAL_HOME):
        os.environ["HOME"] = home
    with suppress(OSError):
        os.chdir(ticket.directory)


@contextmanager
def _printing_to(log: Path) -> Iterator[None]:
    with log.open("w", encoding="utf-8") as file, redirect_stdout(file), redirect_stderr(file):
        yield


def _device() -> str:
    if not ray.get_gpu_ids() or not importlib.util.find_spec("torch"):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _hardware(device: str) -> str:
    if device == "cuda":
        return str(sys.modules["torch"].cuda.get_device_name())
    return processor().get("model name") or platform.machine()


def _free_memory() -> None:
    """The actor lives on for the next trial, and may share its machine and card with others."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    # Tune runs each trial in a new thread, and glibc keeps what was freed in each thread's heap.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
