"""Ctrl-C, and a scheduler's SIGTERM, which is treated like it."""

import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from tqa_lib.base.errors import INTERRUPTED, INTERRUPTED_MESSAGE
from tqa_lib.base.progress import console

_PATIENCE = 5


class Interruption:
    """A scheduler ends Ray and the sweep together, and leaving a dead Ray takes a minute.

    So some seconds after SIGTERM, another thread calls `wind_up` and ends the process.
    """

    def __init__(self, wind_up: Callable[[], None]) -> None:
        self._wind_up, self._has_come = wind_up, False
        self._earlier: dict[int, Any] = {}
        self._last_resort = threading.Timer(_PATIENCE, self._abandon)
        self._last_resort.daemon = True

    def catch(self) -> None:
        """Until `close`, so that a second SIGTERM cannot cut the winding up short."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._earlier.setdefault(number, signal.signal(number, self._interrupt))

    def check(self) -> None:
        """Raise again, in case Ray has swallowed it."""
        if self._has_come:
            raise KeyboardInterrupt

    def close(self) -> None:
        self._last_resort.cancel()
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def _interrupt(self, number: int, _: Any) -> None:
        if number == signal.SIGTERM:
            if self._last_resort.ident:
                return  # each process of a job gets one, and some pass theirs on
            self._last_resort.start()
        self._has_come = True
        raise KeyboardInterrupt

    def _abandon(self) -> None:
        try:
            self._wind_up()
        finally:
            console.show_cursor()  # a progress bar may have hidden it
            console.print(INTERRUPTED_MESSAGE)
            os._exit(INTERRUPTED)
