"""Where else a job's weights lie: MLflow's artifacts are hard links to them, or copies."""

import filecmp
import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.workspace import Folder, Workspace


class Artifacts:
    def __init__(self, workspace: Workspace, folders: Iterable[Folder]) -> None:
        self._home = workspace.store / "artifacts"
        self._runs = {folder.identity: Links(folder.path).run_ids() for folder in folders}
        known = {run_id for run_ids in self._runs.values() for run_id in run_ids}
        # The runs of a database that was deleted still hold on to the weights.
        self._strays: dict[tuple[int, int], list[Path]] = defaultdict(list)
        for path, status in files_under(p for p in self._home.glob("*") if p.name not in known):
            self._strays[_inode(status)].append(path)

    def of(self, folder: Folder) -> tuple[list[Path], dict[Path, Path]]:
        """The links to a job's weights, and the copies of them, each with its original."""
        inodes = {_inode(status) for _, status in files_under([folder.output])}
        links, copies = [path for inode in inodes for path in self._strays.get(inode, ())], {}
        for home in (self._home / each / "artifacts" for each in self._runs[folder.identity]):
            for path, status in files_under([home]):
                original = folder.output / path.relative_to(home)
                if _inode(status) in inodes:
                    links.append(path)
                elif _is_copy(path, original) and _inode(original.lstat()) in inodes:
                    copies[path] = original
        return links, copies


def files_under(paths: Iterable[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """The files at and under some paths. No symbolic link is followed."""
    for path in paths:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                yield from files_under(list(path.iterdir()))
            elif stat.S_ISREG(status.st_mode):
                yield path, status


def freed_bytes(paths: Iterable[Path]) -> int:
    """What deleting them gives back: a file's bytes once, and only with its last link."""
    found = [status for _, status in files_under(paths)]
    links = Counter(map(_inode, found))
    return sum({_inode(f): f.st_size for f in found if links[_inode(f)] >= f.st_nlink}.values())


def _is_copy(path: Path, original: Path) -> bool:
    return original.is_file() and filecmp.cmp(path, original, shallow=False)


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
