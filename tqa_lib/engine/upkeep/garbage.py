"""Finding and freeing the files that no stored study or search needs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqa_lib.base import files
from tqa_lib.engine.store import locks
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.workspace import CHECKPOINT, Folder, Workspace
from tqa_lib.engine.tracking.database import writing_lock
from tqa_lib.engine.upkeep.artifacts import Artifacts, files_under, freed_bytes
from tqa_lib.engine.upkeep.needs import Needs, needs

WEIGHTS, COPIES, RESUMABLE = "weights", "copies in MLflow", "checkpoint to resume from"


@dataclass(frozen=True)
class Item:
    """One kind of file of one job."""

    job: str
    kind: str
    size: int
    paths: list[Path]
    originals: list[Path] = field(default_factory=list)
    """For `COPIES`, the file that each path is to be a link to."""


@dataclass
class Garbage:
    items: list[Item] = field(default_factory=list)
    kept: list[Item] = field(default_factory=list)
    """The checkpoints of interrupted jobs that a study or search still waits for."""
    has_sweep: bool = False
    """If so, no stage is touched: the sweep may have settled on any of them."""


def collect(workspace: Workspace, *, free: bool) -> Garbage:
    """What can be freed, or with `free` what has been. Without it, nothing is written."""
    with ExitStack() as held:
        if free:
            held.enter_context(locks.upkeep_lock(workspace))
            has_sweep = not held.enter_context(locks.without_sweeps(workspace))
        else:
            has_sweep = locks.has_sweep(workspace)
        records = {folder.identity: record for folder, record in workspace.records()}
        needed, garbage = needs(workspace, records), Garbage(has_sweep=has_sweep)
        if has_sweep:
            needed.used.update(identity for identity, each in records.items() if each.stage)
        folders = list(map(Folder, sorted(workspace.store.glob("jobs/*/"))))
        artifacts = Artifacts(workspace, folders)
        for folder in folders:
            record = records.get(folder.identity)
            if locks.is_held(folder.path / "lock"):
                continue
            for item in list(_items(folder, record, needed, artifacts)):
                if item.kind == RESUMABLE:
                    garbage.kept.append(item)
                elif not free or _free(workspace, folder, record, item):
                    garbage.items.append(item)
        return garbage


def _items(
    folder: Folder, record: Record | None, needed: Needs, artifacts: Artifacts
) -> Iterator[Item]:
    name = f"{record.study}: {record.name}" if record else folder.identity
    if checkpoints := list(folder.path.glob(f"{CHECKPOINT}*")):
        was_stopped = record and record.status in ("running", "interrupted")
        kind = RESUMABLE if was_stopped and folder.identity in needed.awaited else "checkpoint"
        yield Item(name, kind, freed_bytes(checkpoints), checkpoints)
    scratch = folder.path / "scratch"
    logs = [scratch / "result" / each for each in ("", "log.txt", "mlflow")]
    if left := [path for path in (*scratch.glob("*"), *logs[0].glob("*")) if path not in logs]:
        yield Item(name, "scratch", freed_bytes(left), left)
    if not record or not any(files_under([folder.output])):
        return
    links, copies = artifacts.of(folder)
    if folder.identity not in needed.used:
        paths = [*links, *copies, folder.output]  # the output last: it is how they are found
        yield Item(name, WEIGHTS, freed_bytes(paths), paths)
    elif copies := {c: o for c, o in copies.items() if c.stat().st_dev == o.stat().st_dev}:
        yield Item(name, COPIES, freed_bytes(copies), list(copies), list(copies.values()))


def _free(workspace: Workspace, folder: Folder, record: Record | None, item: Item) -> bool:
    if not (lock := folder.claim()):
        return False
    try:
        if folder.record() != record:  # a sweep has run it meanwhile
            return False
        with writing_lock(workspace):
            if item.kind == COPIES:
                return _link(item)
            if item.kind == WEIGHTS:
                with suppress(FileNotFoundError):
                    folder.seal.rename(folder.freed)
            for path in item.paths:
                path.unlink() if path.is_symlink() else files.remove(path)
            return not any(map(os.path.lexists, item.paths))
    finally:
        lock.release()


def _link(item: Item) -> bool:
    with suppress(OSError):  # a disk without hard links
        for copy, original in zip(item.paths, item.originals, strict=True):
            with files.replacing(copy) as draft:
                os.link(original, draft)
        return True
    return False
