"""Folders in the user's cache that are built once, and again when what they read has changed."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from tqa_lib.base import files
from tqa_lib.base.cache import cache_home
from tqa_lib.identity import observer
from tqa_lib.identity.changes import Present
from tqa_lib.identity.hashing import digest, source_digest
from tqa_lib.identity.inputs import Event, Inputs, recording, settle
from tqa_lib.identity.project import Project, is_models, is_users
from tqa_lib.identity.sources import Sources
from tqa_lib.identity.values import Hasher, follow

_ANYWHERE = Project(Path("/nowhere"))
"""The cache serves every project, so its records name files by their whole paths."""


def cached(name: str, key: Any, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, built once for each `key` and each version of its code.

    `key` is JSON-like and must hold every value that `build` depends on; a `Path` in it counts by
    its content. The code is the module that defines `build`, with what it imports from its project.
    The folder is built again if it has been damaged, or if a file or an environment variable that
    `build` was seen to read has changed. Processes that ask together build once.
    """
    stem = f"{name}-{digest([key, _code(build)])}"
    with observer.paused():
        (home := cache_home() / "prepared").mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / f"{stem}.lock")
    with lock:
        folder, inputs = _find(home, stem)
        if inputs is None:
            inputs = _build(folder, build)
    _pass_on(inputs)
    return folder


def _find(home: Path, stem: str) -> tuple[Path, Inputs | None]:
    """A folder whose inputs are unchanged, or a free place. Running jobs may be using others."""
    with observer.paused():
        present, number = Present(_ANYWHERE, environment=dict(os.environ)), 0
        while files.is_whole(folder := home / f"{stem}-{number}"):
            inputs = Inputs.load(Path(f"{folder}.inputs"))
            if inputs and not present.changes(inputs):
                return folder, inputs
            number += 1
    return folder, None


def _build(folder: Path, build: Callable[[Path], None]) -> Inputs:
    events: list[Event] = []
    with observer.paused():
        environment = dict(os.environ)
    with files.replacing(folder) as draft:
        draft.mkdir()
        with recording(events):
            build(draft)
        inputs = settle(events, _ANYWHERE, environment).inputs
        files.write_text(Path(f"{folder}.inputs"), inputs.dump())
        files.seal(draft)
    return inputs


def _pass_on(inputs: Inputs) -> None:
    """Whoever is handed the folder depends on what was read to build it, though now nothing is."""
    for kind, names in (("read", inputs.files), ("tree", inputs.trees), ("list", inputs.listings)):
        for name in names:
            observer.note(kind, _ANYWHERE.path(name))
    for name in inputs.variables:
        observer.note_name("env", name)


def _code(build: Any) -> list[str]:
    function = build.func if isinstance(build, functools.partial) else build
    return _module_code(str(function.__module__)) or _notebook_code(function)


def _notebook_code(function: Any) -> list[str]:
    """There is no file, so it goes by the bytecode of the function and of those that it calls."""
    hasher, digests, pending = Hasher(is_users), {}, [function]
    while pending:
        if inspect.isfunction(each := pending.pop()) and each not in digests:
            digests[each] = hasher(each.__code__).digest
            reached = (follow(space, chain) for space, chain in hasher(each).globals)
            pending += (target[2] for target in reached if target)
    return sorted(digests.values())


@functools.cache
def _module_code(module: str) -> list[str]:
    sources = Sources(lambda file: is_users(file) or is_models(file))
    with observer.paused():
        found, _ = sources.closure([module] if module in sys.modules else [], lazy=True)
        return sorted(source_digest(sources.read(file)) for file in found.values())
