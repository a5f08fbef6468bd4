"""Finding and freeing the files that no stored study or search needs."""

import filecmp
import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqa_lib.base import files
from tqa_lib.engine.store import locks
from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.workspace import CHECKPOINT, Folder, Workspace
from tqa_lib.engine.tracking.database import writing_lock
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
        for folder in map(Folder, sorted(workspace.store.glob("jobs/*/"))):
            record = records.get(folder.identity)
            if locks.is_held(folder.path / "lock"):
                continue
            for item in list(_items(workspace, folder, record, needed)):
                if item.kind == RESUMABLE:
                    garbage.kept.append(item)
                elif not free or _free(workspace, folder, record, item):
                    garbage.items.append(item)
        return garbage


def _items(
    workspace: Workspace, folder: Folder, record: Record | None, needed: Needs
) -> Iterator[Item]:
    name = f"{record.study}: {record.name}" if record else folder.identity
    if checkpoints := list(folder.path.glob(f"{CHECKPOINT}*")):
        was_stopped = record and record.status in ("running", "interrupted")
        kind = RESUMABLE if was_stopped and folder.identity in needed.awaited else "checkpoint"
        yield Item(name, kind, _size(checkpoints), checkpoints)
    scratch = folder.path / "scratch"
    logs = [scratch / "result" / each for each in ("", "log.txt", "mlflow")]
    if left := [path for path in (*scratch.glob("*"), *logs[0].glob("*")) if path not in logs]:
        yield Item(name, "scratch", _size(left), left)
    if not record or not (weights := list(_files([folder.output]))):
        return
    links, copies = _in_mlflow(workspace, folder, weights)
    if folder.identity not in needed.used:
        paths = [*links, *copies, folder.output]  # the output last: it is how they are found
        yield Item(name, WEIGHTS, _size(paths), paths)
    elif copies := {c: o for c, o in copies.items() if c.stat().st_dev == o.stat().st_dev}:
        yield Item(name, COPIES, _size(copies), list(copies), list(copies.values()))


def _in_mlflow(
    workspace: Workspace, folder: Folder, weights: list[Path]
) -> tuple[list[Path], dict[Path, Path]]:
    """The artifacts that are links to a job's weights, and those that are copies, with of what."""
    inodes = {_inode(path.lstat()) for path in weights}
    links, copies = [], {}
    for run_id in Links(folder.path).run_ids():
        home = workspace.store / "artifacts" / run_id / "artifacts"
        for path in _files([home]):
            original = folder.output / path.relative_to(home)
            if _inode(path.lstat()) in inodes:
                links.append(path)
            elif _is_copy(path, original) and _inode(original.lstat()) in inodes:
                copies[path] = original
    return links, copies


def _is_copy(path: Path, original: Path) -> bool:
    return original.is_file() and filecmp.cmp(path, original, shallow=False)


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


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    """The files at and under some paths. No link is followed."""
    for path in paths:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(mode := path.lstat().st_mode):
                yield from _files(list(path.iterdir()))
            elif stat.S_ISREG(mode):
                yield path


def _size(paths: Iterable[Path]) -> int:
    """The bytes that deleting them gives back: a file's once, and only with its last link."""
    found = [path.lstat() for path in _files(paths)]
    links = Counter(map(_inode, found))
    return sum({_inode(f): f.st_size for f in found if links[_inode(f)] >= f.st_nlink}.values())


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
