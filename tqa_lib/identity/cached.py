"""The user's cache folder: downloads and prepared data, all of which can be made again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from tqa_lib.base import files
from tqa_lib.base.cache import cache_home
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.sources import code_digest


def cached(name: str, key: Any, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, built once for each `key` and each version of its code.

    `key` is JSON-like and must hold everything that `build` reads; a `Path` in it counts by its
    content. The code is the module that defines `build`, with what it imports from its project.
    A folder that has been damaged is built again, and processes that ask together build once.
    """
    folder = cache_home() / "prepared" / f"{name}-{digest([key, code_digest(build)])}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not files.is_whole(folder):
            with files.replacing(folder) as draft:
                draft.mkdir()
                build(draft)
                files.seal(draft)
    return folder
