"""Noting what a process reads and writes: files, folders, modules and environment variables.

Python child processes load this package on its own, perhaps in another environment. So it imports
only the standard library, and its own modules by relative names.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .audit import add_audit_hook
from .children import SITE, VARIABLE, for_children, has_missed_python
from .events import (
    ANYTHING,
    FOLDER,
    Observer,
    is_watched,
    note,
    note_name,
    observers,
    paused,
    stamp_at,
    stamp_of,
    status,
)
from .patches import patch_all, unpatch_all, when_imported

__all__ = [
    "ANYTHING", "FOLDER", "VARIABLE", "Observer", "for_children", "has_missed_python", "is_watched",
    "log_to", "note", "note_name", "observing", "paused", "stamp_at", "stamp_of", "status",
    "stop", "when_imported",
]  # fmt: skip


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Observe this process for the length of a block. Blocks may be nested."""
    _start(observer)
    try:
        yield
    finally:
        observers.remove(observer)
        if not observers:
            unpatch_all()


def log_to(log: str, ignored: Sequence[str], kept: Sequence[str]) -> None:
    """From now on, append the events of this process and of its Python children to a file."""
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.environ.update(for_children(os.environ, log, ignored, kept))
    own = [*map(os.path.dirname, (os.__file__, sys.executable, __file__)), SITE]
    own.append(os.path.join(sys.base_prefix, "share", "locale"))  # argparse looks there

    def append(event: list[str]) -> None:
        os.write(descriptor, f"{json.dumps(event)}\n".encode())

    _start(Observer(append, [*ignored, *own], kept))


def stop() -> None:
    """End what `log_to` began."""
    observers.clear()
    unpatch_all()


def _start(observer: Observer) -> None:
    add_audit_hook()
    if not observers:
        patch_all()
    observers.append(observer)
