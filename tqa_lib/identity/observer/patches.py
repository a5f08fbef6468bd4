"""Events that no audit hook reports, caught by replacing functions while a process is observed."""

from __future__ import annotations

import builtins
import functools
import itertools
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from .children import VARIABLE, for_children
from .events import (
    callers,
    is_machinery,
    is_on,
    is_users_frame,
    note,
    note_name,
    observers,
    paused,
    stamp_at,
)

_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
# These read a variable because the code that calls them, or its config file, names it.
_GO_BETWEENS = {
    "click", "collections", "decouple", "dotenv", "environs", "hydra", "omegaconf", "os",
    "posixpath", "pydantic_settings", "string", "typer",
}  # fmt: skip
# Functions that open their file in C, with the position of that argument.
_OPENED_IN_C = {
    "cv2": [("imread", "read", 0), ("imwrite", "write", 0)],
    "pyarrow.feather": [("read_table", "read", 0), ("write_feather", "write", 1)],
    "pyarrow.parquet": [("read_table", "tree", 0), ("write_table", "write", 1)],
    "safetensors.numpy": [("load_file", "read", 0), ("save_file", "write", 1)],
    "safetensors.torch": [("load_file", "read", 0), ("save_file", "write", 1)],
    "torch": [("save", "write", 1)],
}

_patches = ExitStack()
_thread = threading.local()
_on_import: dict[str, list[Callable[[ModuleType], None]]] = {}


def patch_all() -> None:
    _replace(os.environ, "__class__", _Environment)
    _patch(os, "stat", _noting("probe", 0))
    _patch(os, "access", _noting("probe", 0))
    _patch(os, "getcwd", lambda *_: None if not is_on() or is_machinery() else note_name("cwd", ""))
    _patch(subprocess.Popen, "__init__", _keep_observing)
    _patch_imports()
    _patches.callback(_on_import.clear)
    for name, functions in _OPENED_IN_C.items():
        when_imported(name, functools.partial(_patch_library, functions))


def unpatch_all() -> None:
    _patches.close()


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back as soon as a module is imported, which may be now. Only while observing."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _on_import.setdefault(name, []).append(callback)


def _patch(owner: Any, name: str, before: Callable[..., None]) -> None:
    """Have `before` see the arguments of each call of a function."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        before(arguments, keywords)
        return original(*arguments, **keywords)

    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(wrapper)
    _replace(owner, name, wrapper)


def _replace(owner: Any, name: str, value: Any) -> None:
    _patches.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _noting(kind: str, position: int) -> Callable[..., None]:
    def before(arguments: Any, keywords: dict[str, Any]) -> None:
        if keywords.get("dir_fd") is None:
            for target in [*arguments, *keywords.values()][position : position + 1]:
                note(kind, target)

    return before


def _patch_library(functions: list[tuple[str, str, int]], module: ModuleType) -> None:
    for name, kind, position in functions:
        if hasattr(module, name):
            _patch(module, name, _noting(kind, position))


def _keep_observing(arguments: Any, keywords: dict[str, Any]) -> None:
    """A child that is given an environment of its own is observed too."""
    if keywords.get("env") is not None and VARIABLE in os.environ:
        with paused():
            keywords["env"] = {**keywords["env"], **for_children(keywords["env"])}


class _Environment(os._Environ):
    def __getitem__(self, name: str) -> str:
        if is_on():
            _note_variable(name)
        return str(super().__getitem__(name))

    def __iter__(self) -> Iterator[str]:
        for name in super().__iter__():
            if is_on():
                _note_variable(None)
            yield name


def _note_variable(name: str | None) -> None:
    """`None` is a walk over all variables, which counts for those that the caller has words for."""
    for frame, package in callers():
        if is_users_frame(frame):
            place = id(frame), frame.f_lasti
            if name is None:
                _thread.walking = place
                words = (word for word in frame.f_code.co_consts if isinstance(word, str))
                for word in filter(_VARIABLE_NAME.fullmatch, words):
                    note_name("env", f"{word}*")
            elif getattr(_thread, "walking", None) != place:
                note_name("env", name)
        if is_users_frame(frame) or package not in _GO_BETWEENS:
            return


def _patch_imports() -> None:
    """Importing a module that is already loaded raises no event, and yet its code is used."""
    plain, bootstrap = builtins.__import__, sys.modules["_frozen_importlib"]
    by_name = bootstrap._gcd_import

    def imported(module: Any) -> None:
        space = getattr(module, "__dict__", {}) if type(module) is ModuleType else {}
        file = space.get("__name__") != "__main__" and space.get("__file__")
        if file and observers and observers[-1].watches(file):
            note_name("import", space["__name__"])
        for name in [name for name in _on_import if name in sys.modules]:
            if not getattr(sys.modules[name].__spec__, "_initializing", False):
                for callback in _on_import.pop(name, ()):
                    callback(sys.modules[name])

    def statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        try:
            module = plain(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            _note_missing(error.name)
            raise
        imported(module if fromlist else sys.modules.get(name))
        if name == "__main__" and _is_users_import():
            for each in fromlist or ("*",):
                note_name("import", f"{name}:{each}")
        for each in fromlist or ():
            if inner := sys.modules.get(f"{getattr(module, '__name__', '')}.{each}"):
                imported(inner)
        return module

    def call(*arguments: Any) -> Any:
        try:
            imported(module := by_name(*arguments))
        except ModuleNotFoundError as error:
            _note_missing(error.name)
            raise
        return module

    _replace(builtins, "__import__", statement)
    _replace(bootstrap, "_gcd_import", call)


def _is_users_import() -> bool:
    frames = (frame for frame, package in callers() if "importlib" not in package)
    return is_on() and any(map(is_users_frame, itertools.islice(frames, 1)))


def _note_missing(module: str | None) -> None:
    """The user's code may go on without a module, and do otherwise once it is there."""
    if not module or not _is_users_import():
        return
    parent, _, name = module.rpartition(".")
    with paused():
        for folder in getattr(sys.modules.get(parent), "__path__", () if parent else sys.path):
            for file in (f"{name}.py", f"{name}/__init__.py"):
                path = os.path.abspath(os.path.join(folder, file))
                for observer in (each for each in observers if each.watches(path)):
                    observer.tell("probe", path, stamp_at(path))
