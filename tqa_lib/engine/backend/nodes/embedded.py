"""Ray on this machine: on loopback, behind a token, and gone when the sweep's process is."""

import _thread
import json
import os
import secrets
import selectors
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqa_lib.base.cache import cache_home
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.interruption import exit_after
from tqa_lib.engine.backend.nodes import keeper, ray_internals
from tqa_lib.engine.backend.nodes.keeper import LOOPBACK
from tqa_lib.engine.backend.placement import usable_cpus

_USUAL_START = 30
"""Seconds after which the user is told of the wait."""
_INTERRUPTS = 6
"""Half a second apart, after Ray's death. A sweep that outlasts them is stuck in Ray."""
_DEATH_LOGS = "Raylet is terminated|has been marked dead"
"""Ray's own accounts of a death, pages long, for which one sentence stands in."""


class EmbeddedRay:
    """Starts at once and in the background, under a keeper process."""

    def __init__(self) -> None:
        # Ray's sockets go in here, and a socket's path is limited to about 100 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="tqa-", dir="/tmp"))
        ray_internals.skip_cloud_detection(self.folder)
        ray_internals.stay_on_loopback()
        ray_internals.wait_for_stalled_servers()
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ.setdefault("RAY_DEDUP_LOGS_SKIP_REGEX", _DEATH_LOGS)
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        homes = {
            "HOME": self.folder,
            "PYTHONUSERBASE": site.getuserbase(),
            "TQA_CACHE": cache_home(),
        }
        with (self.folder / "keeper.log").open("w") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", keeper.__file__, "keep", self.folder, _options(self.folder)],
                env=os.environ | {name: str(path) for name, path in homes.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        assert self._keeper.stdout
        self._answers = self._keeper.stdout
        self._death, self._died = "", threading.Event()

    def address(self) -> str:
        """Wait until Ray is up."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._answers, selectors.EVENT_READ)
            if not selector.select(_USUAL_START):
                console.print("Waiting for Ray, which is slow to start. The machine may be busy.")
        if not (address := self._next_line()):
            log = (self.folder / "keeper.log").read_text().strip().splitlines()
            raise OSError(f"Ray did not start: {log[-1] if log else 'it was killed'}")
        return address

    @contextmanager
    def watched(self, wind_up: Callable[[], None]) -> Iterator[None]:
        """A block that uses Ray, and that ends within seconds if Ray dies. It follows `address`.

        It ends with the OSError of `check`. Tune would wait minutes for its dead workers, so the
        block is interrupted as by Ctrl-C. A call that waits for a dead GCS heeds not even that:
        then another thread calls `wind_up` and ends the process as that OSError would.
        """
        left, leaving = threading.Event(), threading.Lock()
        in_main_thread = threading.current_thread() is threading.main_thread()

        def watch() -> None:
            self._death = self._next_line() or "keeper"
            self._died.set()
            for _ in range(_INTERRUPTS):
                if left.wait(0.5):
                    return
                if in_main_thread:
                    _thread.interrupt_main()
            if not left.wait(0.5) and leaving.acquire(blocking=False):
                exit_after(self.stop, wind_up, message=f"error: {self._complaint()}", status=2)

        def hush(failure: Any) -> None:
            """Ray's own threads may notice its death first, and would each print a traceback."""
            if not (failure.thread.name.startswith("ray_") and self._died.wait(2)):
                usual_hook(failure)

        usual_hook, threading.excepthook = threading.excepthook, hush
        threading.Thread(target=watch, name="watch Ray", daemon=True).start()
        try:
            yield
        except (Exception, KeyboardInterrupt):
            self.check()  # whatever was raised after Ray died, this is the cause
            raise
        finally:
            left.set()
            if not self._death:
                threading.excepthook = usual_hook
            leaving.acquire()  # so that only one thread winds up

    def check(self) -> None:
        """In a `watched` block, raise OSError if Ray has died. It does not wait."""
        if self._death:
            raise OSError(self._complaint()) from None

    def stop(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()
        self._answers.close()

    def _next_line(self) -> str:
        return self._answers.readline().strip()

    def _complaint(self) -> str:
        return (
            f"Ray's {self._death} process was killed, perhaps for lack of memory."
            " Finished results are kept; run the same command to go on."
        )


def _options(folder: Path) -> str:
    """The head node's parameters, as JSON."""
    return json.dumps(
        {
            "num_cpus": usable_cpus(),
            "node_ip_address": LOOPBACK,
            "temp_dir": str(folder / "ray"),
            **ray_internals.FOR_A_WATCHED_NODE,
        }
    )
