"""The files of a folder, a zip archive or a tarball, seen alike."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.lessons import ImageFile

MAX_BYTES = 256 << 20
"""The largest file that is read. The largest file of the benchmarks is about 30 MB."""
MAX_FILES = 500_000
_DEPTH = 3  # reaches RACE/train/high and tqa_train_val_test/train/question_images from above
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk or in an archive."""

    name: str
    """Its whole path with forward slashes. An archive counts as a folder."""
    read: Callable[[], bytes]
    archive: Path | None = None
    crc: int | None = None

    def checksum(self) -> int:
        """The CRC-32 of its content, which a zip archive knows without reading it."""
        return zlib.crc32(self.read()) if self.crc is None else self.crc

    def as_image(self) -> ImageFile:
        if self.archive is None:
            return ImageFile(Path(self.name))
        return ImageFile(self.archive, self.name.removeprefix(f"{self.archive.as_posix()}/"))


def is_tarball(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def is_zip(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".zip"


@contextmanager
def files_in(path: Path) -> Iterator[list[File]]:
    """The visible files at `path`, to be read inside the block."""
    if is_zip(path):
        with _naming_damage(path):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _listed(path, _zipped(path, archive))
    elif is_tarball(path):
        with _naming_damage(path):
            found = _listed(path, _tarred(path))
        yield found
    elif path.is_dir():
        yield _listed(path, _walk(path.as_posix(), _DEPTH))
    else:
        images = [file for f in path.parent.glob("*images") for file in _walk(f.as_posix(), 0)]
        yield [File(path.as_posix(), partial(read_file, path)), *images]


def read_file(path: Path | str) -> bytes:
    """A file's bytes, unless there are too many."""
    with _naming_damage(path):
        _check_size(path, Path(path).stat().st_size)
        return Path(path).read_bytes()


def _listed(path: Path, files: Iterator[File]) -> list[File]:
    found = []
    for file in files:
        # macOS puts a hidden twin, "._NAME", beside each file that it archives.
        if not file.name.rpartition("/")[2].startswith("."):
            found.append(file)
        if len(found) > MAX_FILES:
            raise InputError(f"{path} holds over {MAX_FILES:,} files; give the data set's folder")
    return found


def _walk(folder: str, depth: int) -> Iterator[File]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        deepest = parent.count(os.sep) - folder.count("/") >= depth
        folders[:] = [] if deepest else [name for name in folders if not name.startswith(".")]
        prefix = Path(parent).as_posix()
        yield from (File(f"{prefix}/{n}", partial(read_file, f"{prefix}/{n}")) for n in names)


def _zipped(path: Path, archive: zipfile.ZipFile) -> Iterator[File]:
    def read(member: zipfile.ZipInfo) -> bytes:
        _check_size(f"{path}/{member.filename}", member.file_size)
        with _naming_damage(f"{path}/{member.filename}"):
            return archive.read(member)

    for member in archive.infolist():
        if not member.is_dir():
            name = f"{path.as_posix()}/{member.filename}"
            yield File(name, partial(read, member), path, member.CRC)


def _tarred(path: Path) -> Iterator[File]:
    """A tarball can only be read from end to end, so its files are kept in memory."""
    total = 0
    with tarfile.open(path) as archive:
        for member in archive:
            total += member.size
            _check_size(f"{path}, unpacked,", total)
            if member.isfile() and (stream := archive.extractfile(member)):
                name = f"{path.as_posix()}/{member.name.removeprefix('./')}"
                yield File(name, partial(bytes, stream.read()), path)


def _check_size(name: Path | str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES >> 20} MB")


@contextmanager
def _naming_damage(name: Path | str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {cause.splitlines()[0]}") from error
