"""The files that strings name. C code opens files unobserved, so these are taken to be read."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tqa_lib.identity.hashing import names_in
from tqa_lib.identity.observer import FOLDER, stamp_at

_LONGEST = 400
_DEPTH = 3
_MOST_PATHS = 100_000
_MOST_NEARBY = 5_000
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
    """An empty file is a flag, and whoever asks whether it is there is seen to."""
    return not path.endswith(_OBSERVED) and not stamp_at(path).startswith("0:")


def nearby_files(folder: Path) -> Iterator[str]:
    """The files in a folder, the shallowest first, and of a large tree only some."""
    pending, left = deque([str(folder)]), _MOST_NEARBY
    while pending and left > 0:
        here = pending.popleft()
        with suppress(OSError):
            names = [name for name in names_in(here) if name[0] != "."]
            # A folder of thousands of files is data, and would crowd out the rest.
            if here == str(folder) or not ("pyvenv.cfg" in names or len(names) > _MOST_NEARBY / 5):
                left -= len(names)
                for path in (f"{here}/{name}" for name in names):
                    if (stamp := stamp_at(path)) == FOLDER:
                        pending.append(path)
                    elif stamp:
                        yield path
