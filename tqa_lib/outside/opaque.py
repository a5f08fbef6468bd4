"""What a program that is not Python reads and writes, as far as its files can tell."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tqa_lib.identity import observer
from tqa_lib.identity.hashing import stamps
from tqa_lib.identity.named_files import nearby_files

# Editing one of these during a sweep is the user's doing.
_CODE = (".R", ".bash", ".c", ".cpp", ".ipynb", ".jl", ".js", ".lua", ".m", ".py", ".sh")


def is_python(program: str) -> bool:
    """The interpreter, or a script that it runs, such as `torchrun`."""
    if re.match(r"(python|pypy)[\d.]*$", Path(program).name):
        return True
    with suppress(OSError), Path(shutil.which(program) or program).open("rb") as file:
        return bool(re.match(rb"#!.*python", file.readline(200)))
    return False


@contextmanager
def comparing_files(words: Sequence[str]) -> Iterator[None]:
    """Tell the observer which files changed during a block, and which named folders did not."""
    with observer.paused():
        named = {part for word in words for part in (word, word.partition("=")[2]) if part}
        places = [Path(each) for each in named if observer.stamp_at(each) == observer.FOLDER]
        folders = [each for each in places if _may_be_read(each.resolve())]
        before = [_nearby(), *map(stamps, folders)]
    observer.note_name("write", observer.ANYTHING)
    try:
        yield
    finally:
        with observer.paused():
            after = [_nearby(), *(stamps(f) if f.exists() else {} for f in folders)]
        for folder, then, now in zip([None, *folders], before, after, strict=True):
            changed = [f for f in now if now[f] != then.get(f) and not f.endswith(_CODE)]
            for file in changed:
                observer.note("write", file)
                if not file.endswith(".log"):
                    observer.note("read", file)  # for all that anyone knows
            if folder and not changed:
                observer.note("tree", folder)


def _may_be_read(folder: Path) -> bool:
    return folder != folder.parent and observer.is_watched(str(folder))


def _nearby() -> dict[str, str]:
    return {file: observer.stamp_at(file) for file in nearby_files(Path.cwd())}
