"""The files that strings name. C code opens files unobserved, so these are taken to be read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tqa_lib.identity.observer import FOLDER, stamp_at

_LONGEST = 400
_DEPTH = 3
_MOST_PATHS = 100_000
# Only Python opens these, so a job that reads one is seen to.
_OBSERVED = (
    ".cfg", ".ini", ".joblib", ".npy", ".npz", ".pickle", ".pkl", ".py", ".toml", ".yaml", ".yml",
)  # fmt: skip


def named_files(strings: Iterable[str], starts: Iterable[Path]) -> list[str]:
    """Those that exist, from each of some folders and from the folders that the strings name.

    So `HERE / "data" / "train.h5"` is found.
    """
    words = {each for each in strings if 0 < len(each) < _LONGEST and each.isprintable()}
    words |= {word.lstrip("/") for word in words}  # the end of f"{folder}/train.h5"
    words = {os.path.expanduser(word) for word in words if word.strip("./")}  # noqa: PTH111
    found: dict[str, str] = {}
    folders = sorted(set(map(str, starts)))
    for _ in range(_DEPTH):
        if len(folders) * len(words) > _MOST_PATHS and found:
            break
        paths = {os.path.normpath(os.path.join(f, word)) for f in folders for word in words}  # noqa: PTH118
        new = {}
        for path in paths - found.keys():
            with suppress(ValueError):
                new[path] = stamp_at(path)
        found |= new
        folders = sorted(path for path, stamp in new.items() if stamp == FOLDER)
    return sorted(path for path, stamp in found.items() if stamp not in ("", FOLDER))


def may_go_unobserved(path: str) -> bool:
    return not path.endswith(_OBSERVED)
