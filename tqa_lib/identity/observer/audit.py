"""Events that Python's audit hook reports."""

from __future__ import annotations

import functools
import os
import re
import shlex
import sys
from contextlib import suppress
from typing import Any

from .events import FOLDER, is_on, note, note_name, stamp_at, status

_WRITING = {"os.link": 1, "os.remove": 0, "os.symlink": 1, "os.truncate": 0}
_AUDITED = {
    "cpython.run_file", "ctypes.dlopen", "exec", "import", "open", "os.exec", "os.listdir",
    "os.mkdir", "os.posix_spawn", "os.rename", "os.scandir", "os.system", "sqlite3.connect",
    "pickle.find_class", "subprocess.Popen", *_WRITING,
}  # fmt: skip


@functools.cache
def add_audit_hook() -> None:
    """Once, since it can never be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _AUDITED and is_on():
            _audit(event, arguments)

    sys.addaudithook(hook)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    first = arguments[0]
    if event == "open":
        flags = arguments[2]
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            note("read", first)
        if flags & (os.O_WRONLY | os.O_RDWR):
            note("write", first)
        if flags & os.O_APPEND:
            note("append", first)
    elif event in ("os.listdir", "os.scandir"):
        note("list", "." if first is None else first)
    elif event in ("exec", "cpython.run_file"):
        file = getattr(first, "co_filename", first)
        if isinstance(file, str) and not file.startswith("<"):
            note("code", file)
    elif event == "import":
        note("code", arguments[1])  # given for extension modules alone
    elif event == "ctypes.dlopen" and "/" in str(first):
        note("code", first)
    elif event == "sqlite3.connect" and str(first) not in ("", ":memory:"):
        for kind in ("read", "write"):
            note(kind, re.sub(r"^file:(//)?|\?.*", "", os.fsdecode(first)))
    elif event == "pickle.find_class":
        if first == "__main__":
            note_name("import", f"{first}:{arguments[1].partition('.')[0]}")
    elif event == "os.rename":
        note("write", arguments[1])
    elif event == "os.mkdir":
        if status(first) is None:
            note("write", first)
    elif event in _WRITING:
        if arguments[-1] in (None, -1) or event == "os.truncate":  # else relative to a descriptor
            note("write", arguments[_WRITING[event]])
    elif event == "os.system":
        _note_command([first], None)
    elif event in ("os.exec", "os.posix_spawn", "subprocess.Popen"):
        _note_command(arguments[1], arguments[2] if event == "subprocess.Popen" else None)


def _note_command(command: Any, folder: Any) -> None:
    """Another program is taken to read the files and variables that its arguments name."""
    for argument in map(os.fsdecode, command if isinstance(command, (list, tuple)) else [command]):
        words = [argument]
        with suppress(ValueError):
            words += shlex.split(argument)
        for word in {*words, *(word.partition("=")[2] for word in words)} - {""}:
            path = os.path.join(os.fsdecode(folder or ""), word)
            with suppress(ValueError):
                if stamp_at(path) not in ("", FOLDER):
                    note("probe", path)
        for name in re.findall(r"\$\{?([A-Za-z_]\w*)", argument):
            note_name("env", name)
