"""Names for content: the same value or the same bytes always get the same digest."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from tqa_lib.base.errors import InputError


def digest(value: Any) -> str:
    """A hash of anything that JSON can hold, in which a `Path` counts by its content."""
    text = json.dumps(value, sort_keys=True, default=_stand_in)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def content_digest(path: Path) -> str:
    """A hash of a file's bytes, or of the names and bytes of a folder's visible files."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in path.rglob("*")}
        return digest(
            {
                name: file
                for name, file in files.items()
                if file.is_file() and "/." not in f"/{name}"
            }
        )
    try:
        stat = path.stat()
        return _file_digest(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


@functools.cache
def _file_digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _stand_in(value: Any) -> str:
    if isinstance(value, Path):
        return content_digest(value)
    raise TypeError(f"cannot hash a {type(value).__name__}")
