"""How a worker gets its inputs, and puts away checkpoints and results, with no shared disk."""

from dataclasses import dataclass
from pathlib import Path

import ray
from filelock import FileLock

from tqa_lib.base import files
from tqa_lib.base.cache import cache_home
from tqa_lib.engine.backend.remotes import DriverDisk, Remote, Storage, download_tree
from tqa_lib.identity.hashing import digest


@dataclass(frozen=True)
class Parcel:
    """A file or folder on the driver's node. `content` names it in other nodes' caches."""

    path: Path
    content: str


class LocalShelf:
    """A job's folder in a workspace on this machine, where putting away is renaming."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.scratch = folder / "scratch"

    def put(self, folder: Path, name: str) -> None:
        self.drop(name)
        folder.rename(self._folder / name)

    def get(self, name: str) -> Path:
        return self._folder / name

    def names(self) -> set[str]:
        return {path.name for path in self._folder.iterdir()}

    def drop(self, name: str) -> None:
        files.remove(self._folder / name)


class RemoteShelf:
    """A job's folder on the driver's node or in `--storage`."""

    def __init__(self, remote: Remote, folder: str, scratch: Path) -> None:
        self._remote, self._folder = remote, folder
        self.scratch = scratch

    def put(self, folder: Path, name: str) -> None:
        self.drop(name)
        self._remote.upload(folder, f"{self._folder}/{name}")
        files.remove(folder)

    def get(self, name: str) -> Path:
        download_tree(self._remote, f"{self._folder}/{name}", self.scratch / "got" / name)
        return self.scratch / "got" / name

    def names(self) -> set[str]:
        listing = self._remote.listing(self._folder)
        paths = (Path(path) for path, is_file in listing.items() if is_file)
        return {path.relative_to(self._folder).parts[0] for path in paths}

    def drop(self, name: str) -> None:
        self._remote.delete(f"{self._folder}/{name}")


Shelf = LocalShelf | RemoteShelf


@dataclass(frozen=True)
class Route:
    """The way from any worker to the driver's files. Made once per sweep, on the driver."""

    node: str
    jobs: Path
    disk: DriverDisk | None
    """None on an embedded Ray, which has no other node."""
    storage: Storage | None

    def shelf(self, identity: str) -> Shelf:
        disk = self._disk_if_remote()
        scratch = self.jobs / identity / "scratch"
        if disk:  # named for the workspace too, since another's sweep may be running the same job
            scratch = cache_home() / "scratch" / digest(str(scratch))
        if self.storage:
            return RemoteShelf(self.storage, f"{self.storage.root}/jobs/{identity}", scratch)
        if disk:
            return RemoteShelf(disk, str(self.jobs / identity), scratch)
        return LocalShelf(self.jobs / identity)

    def receive(self, parcel: Parcel) -> Path:
        """The parcel on this node, to which it travels once however many trials ask."""
        if not (disk := self._disk_if_remote()):
            return parcel.path
        folder = cache_home() / "received" / parcel.content
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not files.is_whole(folder):
                with files.replacing(folder) as draft:
                    download_tree(disk, str(parcel.path), draft / parcel.path.name)
                    files.seal(draft)
        return folder / parcel.path.name

    def collect(self, identity: str, *, result: bool) -> None:
        """On the driver: bring a job's result home from storage, and drop its checkpoints."""
        shelf = self.shelf(identity)
        if result:
            if not files.is_whole(copy := shelf.get("result")):
                raise OSError(f"the result of job {identity} in --storage is missing or damaged")
            LocalShelf(self.jobs / identity).put(copy, "result")
            files.remove(shelf.scratch)
        for name in shelf.names() - {"result"}:
            shelf.drop(name)

    def _disk_if_remote(self) -> DriverDisk | None:
        return None if ray.get_runtime_context().get_node_id() == self.node else self.disk
