"""Events, and the observers that are told of them.

An event is a kind, a name and, for a path, its stamp at that moment:

    read, write   a file was opened, or was written, renamed or removed
    probe         it was asked whether a path exists, or C code may have been given it
    list, tree    a folder's names were read; everything at a path was read
    code, import  a source file was run; a module was imported by name
    env, cwd      a variable was read; a path depended on the working folder
    append        a file was opened to be added to, which is a write as well
    sets          variables that a child was given, whatever they are in the user's shell
    python        a Python child has begun to observe itself
    warning       something that the table should say
"""

from __future__ import annotations

import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

FOLDER = "folder"
"""The stamp of every folder. That of a path with nothing at it is empty."""
ANYTHING = "*"
"""What a program that cannot be observed is taken to write."""

_SYSTEM: tuple[str, ...] = (
    "/bin/",
    "/dev/",
    "/etc/",
    "/lib/",
    "/lib64/",
    "/proc/",
    "/sbin/",
    "/sys/",
    "/System/",
)
_SYSTEM += tuple(f"/usr/{name}/" for name in ("bin", "include", "lib", "lib64", "sbin", "share"))
# What these read is where code lies and what it says, not data.
_MACHINERY = {"importlib", "importlib_metadata", "inspect", "linecache", "pkg_resources", "site"}
_CODE = re.compile(r"\.(py[cix]?|pth|egg-link|(dist|egg)-info(/.*)?)$")
_PACKAGE = __name__.rpartition(".")[0]

observers: list[Observer] = []
_stat = os.stat
_thread = threading.local()


class Observer:
    """Passes events on to `sink`, but for those of the `ignored` paths that are not `kept`."""

    def __init__(
        self, sink: Callable[[list[str]], None], ignored: Sequence[str], kept: Sequence[str]
    ) -> None:
        self._sink = sink
        self._ignored, self._kept = (tuple(f"{p}/" for p in paths) for paths in (ignored, kept))
        self._seen: dict[tuple[str, str], str] = {}
        self._bystanders = set(sys._current_frames()) - {threading.get_ident()}

    def watches(self, path: str) -> bool:
        path += "/"
        if path.startswith(self._kept) or path.startswith("/dev/shm/"):
            return "/__pycache__/" not in path
        installed = "-packages/" in path or "/__pycache__/" in path
        return not installed and not path.startswith(self._ignored + _SYSTEM)

    def tell(self, kind: str, name: str, stamp: str = "") -> None:
        """The first read of a file is the one that counts, and the last answer about a path."""
        earlier = self._seen.get((kind, name))
        is_news = earlier is None or (kind == "probe" and bool(earlier) != bool(stamp))
        if is_news and threading.get_ident() not in self._bystanders:
            self._seen[kind, name] = stamp
            self._sink([kind, name, stamp])


@contextmanager
def paused() -> Iterator[None]:
    """Leave this thread unobserved."""
    before, _thread.paused = getattr(_thread, "paused", False), True
    try:
        yield
    finally:
        _thread.paused = before


def is_on() -> bool:
    return bool(observers) and not getattr(_thread, "paused", False)


def note(kind: str, target: Any, stamp: str | None = None) -> None:
    """Note an event about a path. Anything else that a file function takes is passed over."""
    if not is_on() or not isinstance(target, (str, bytes, os.PathLike)):
        return
    with paused(), suppress(OSError, ValueError):
        given = os.fsdecode(target)
        path = os.path.realpath(given) if ".." in given else os.path.abspath(given)
        watching = [observer for observer in observers if observer.watches(path)]
        if not watching or (kind in ("read", "probe", "list") and _is_code_lookup(kind, path)):
            return
        stamp = stamp_at(path) if stamp is None else stamp
        for observer in watching:
            observer.tell(kind, path, stamp)
            if kind not in ("write", "append") and not os.path.isabs(given):
                observer.tell("cwd", path)


def note_name(kind: str, name: str) -> None:
    """Note an event about a variable or a module."""
    for observer in observers if is_on() else ():
        observer.tell(kind, name)


def is_watched(path: str) -> bool:
    return any(observer.watches(path) for observer in observers)


def status(path: str) -> os.stat_result | None:
    try:
        return _stat(path)
    except OSError:
        return None


def stamp_of(found: os.stat_result) -> str:
    """Changes whenever a file's content does."""
    return f"{found.st_size}:{found.st_ino}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def stamp_at(path: str) -> str:
    found = status(path)
    if found and stat.S_ISREG(found.st_mode):
        return stamp_of(found)
    return FOLDER if found and stat.S_ISDIR(found.st_mode) else ""


def callers() -> Iterator[tuple[FrameType, str]]:
    """Each calling frame outside this package, with its top-level package."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not (module := str(frame.f_globals.get("__name__"))).startswith(_PACKAGE):
            yield frame, module.partition(".")[0]
        frame = frame.f_back


def is_users_frame(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith("<frozen") and observers[-1].watches(file)


def is_machinery() -> bool:
    """Whether the cause is an import or a look at source code, rather than the user's own code."""
    for frame, package in callers():
        if package in _MACHINERY or package.startswith("_frozen_importlib"):
            return True
        if is_users_frame(frame):
            return False
    return False


def _is_code_lookup(kind: str, path: str) -> bool:
    """The import system also fetches a package's data, as for `importlib.resources`."""
    is_data = kind == "read" and not _CODE.search(path) and stamp_at(path) not in ("", FOLDER)
    return not is_data and is_machinery()
