"""Two places other than this machine's disk that hold files: the driver's node, and `--storage`."""

import shutil
from pathlib import Path
from typing import Any, Protocol

import pyarrow
import pyarrow.fs
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tqa_lib import files
from tqa_lib.errors import InputError

_CHUNK = 16 << 20


class Remote(Protocol):
    """Files by absolute path."""

    def listing(self, path: str) -> list[str]:
        """The files at or below a path."""

    def download(self, path: str, target: Path) -> None: ...

    def upload(self, source: Path, path: str) -> None: ...

    def delete(self, folder: str) -> None: ...


def download_tree(remote: Remote, path: str, target: Path) -> None:
    """Copy a remote file or folder to `target`."""
    names = remote.listing(path)
    if names != [path]:
        target.mkdir(parents=True, exist_ok=True)
    for name in names:
        file = target / Path(name).relative_to(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        remote.download(name, file)


def upload_tree(remote: Remote, folder: Path, path: str) -> None:
    """Copy a sealed folder. The seal goes last, so that half a copy never passes for whole."""
    for file in sorted(folder.rglob("*"), key=lambda file: file.name == files.SEAL):
        if file.is_file():
            remote.upload(file, f"{path}/{file.relative_to(folder).as_posix()}")


class _Disk:
    """Runs as an actor on the driver's node."""

    def listing(self, path: str) -> list[str]:
        return [str(file) for file in (Path(path), *Path(path).rglob("*")) if file.is_file()]

    def read(self, path: str, offset: int) -> bytes:
        with Path(path).open("rb") as file:
            file.seek(offset)
            return file.read(_CHUNK)

    def write(self, path: str, chunk: bytes, first: bool) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("wb" if first else "ab") as file:
            file.write(chunk)

    def delete(self, folder: str) -> None:
        files.remove(Path(folder))


class DriverDisk:
    """The disk of the node that makes this object, reached through Ray from any other."""

    def __init__(self) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(num_cpus=0, max_concurrency=8, max_restarts=-1)(_Disk)
        self._disk = actor.options(scheduling_strategy=here).remote()

    def listing(self, path: str) -> list[str]:
        return list(ray.get(self._disk.listing.remote(path)))

    def download(self, path: str, target: Path) -> None:
        with target.open("wb") as file:
            while file.write(ray.get(self._disk.read.remote(path, file.tell()))) == _CHUNK:
                pass

    def upload(self, source: Path, path: str) -> None:
        with source.open("rb") as file:
            for offset in range(0, source.stat().st_size or 1, _CHUNK):
                ray.get(self._disk.write.remote(path, file.read(_CHUNK), offset == 0))

    def delete(self, folder: str) -> None:
        ray.get(self._disk.delete.remote(folder))


class Storage:
    """A shared mount or an S3 URL. Each machine opens it with its own credentials."""

    def __init__(self, location: str) -> None:
        uri = location if "://" in location else Path(location).expanduser().absolute().as_uri()
        try:
            self._system, root = pyarrow.fs.FileSystem.from_uri(uri)
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"--storage cannot be opened: {error}") from error
        self.uri = uri
        self.root = root.rstrip("/")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Storage, (self.uri,)

    def check(self) -> None:
        """Refuse a place that cannot be written to, before any trial finds out."""
        try:
            with self._open(f"{self.root}/format") as file:
                file.write(b"1\n")
        except OSError as error:
            raise InputError(f"--storage cannot be written to: {error}") from error

    def listing(self, path: str) -> list[str]:
        below = pyarrow.fs.FileSelector(path, recursive=True, allow_not_found=True)
        return [info.path for info in self._system.get_file_info(below) if info.is_file]

    def download(self, path: str, target: Path) -> None:
        with self._system.open_input_file(path) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file, _CHUNK)

    def upload(self, source: Path, path: str) -> None:
        with source.open("rb") as file, self._open(path) as target:
            shutil.copyfileobj(file, target, _CHUNK)

    def delete(self, folder: str) -> None:
        if self._system.get_file_info(folder).type == pyarrow.fs.FileType.Directory:
            self._system.delete_dir(folder)

    def _open(self, path: str) -> Any:
        self._system.create_dir(path.rpartition("/")[0])
        return self._system.open_output_stream(path, compression=None)
