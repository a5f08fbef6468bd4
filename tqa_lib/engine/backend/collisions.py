"""Noticing jobs on one machine that write the same file while they run side by side."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tqa_lib.base import files
from tqa_lib.identity.observer import ANYTHING


class Neighbours:
    """Each job's events are logged in one folder, where the others can look."""

    def __init__(self, folder: Path, identity: str) -> None:
        folder.mkdir(exist_ok=True)
        self.events = folder / f"{identity}-{time.time_ns()}.running"
        self.events.touch()
        self._began = self.events.stat().st_mtime

    def also_wrote(self, paths: Iterable[str]) -> list[str]:
        """Which of some paths another job has written, of those that ran beside this one."""
        # Download caches are made to be filled by several processes at once.
        wanted = {_start(p): p for p in paths if "/.cache/" not in p}
        found = set()
        for log in self.events.parent.iterdir() if wanted else ():
            with suppress(FileNotFoundError):
                is_over = log.suffix == ".ended" and log.stat().st_mtime <= self._began
                if log.stem != self.events.stem and not is_over:
                    text = log.read_bytes()
                    is_opaque = _start(ANYTHING) in text
                    found |= {path for start, path in wanted.items() if is_opaque or start in text}
        return sorted(found)

    def leave(self) -> None:
        """Keep only the writes, for the jobs that are still running."""
        with suppress(FileNotFoundError), self.events.open() as lines:
            if writes := "".join(line for line in lines if line.startswith('["write"')):
                files.write_text(self.events.with_suffix(".ended"), writes)
        self.events.unlink(missing_ok=True)


def _start(path: str) -> bytes:
    """How the log's line about a write begins."""
    return json.dumps(["write", path])[:-1].encode()
