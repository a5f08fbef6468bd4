"""Ctrl-C, and a scheduler's SIGTERM, which is treated like it."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from tqa_lib.base.errors import INTERRUPTED, INTERRUPTED_MESSAGE
from tqa_lib.base.progress import console

_PATIENCE = 5


class Interruption:
    """A scheduler ends Ray and the sweep together, and leaving a dead Ray takes a minute.

    So some seconds after SIGTERM, another thread calls `wind_up` and ends the process. SIGTERM
    often comes twice, since each process of a job gets one and some pass theirs on.
    """

    def __init__(self, wind_up: Callable[[], None]) -> None:
        self._wind_up = wind_up
        self._has_come = self._was_terminated = False
        self._earlier: dict[int, Any] = {}
        self._last_resort = threading.Timer(_PATIENCE, self._abandon)
        self._last_resort.daemon = True
        self._leaving = threading.Lock()

    def catch(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._earlier[number] = signal.signal(number, self._interrupt)

    def check(self) -> None:
        """Raise again, in case Ray has swallowed it."""
        if self._has_come:
            raise KeyboardInterrupt

    def close(self) -> None:
        """After SIGTERM, the command has a moment more in which to say that it was interrupted."""
        self._last_resort.cancel()
        self._leaving.acquire()  # so that only one thread says so
        if self._was_terminated:
            _ignore_for_a_moment(signal.SIGTERM, then=self._earlier.pop(signal.SIGTERM))
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def _interrupt(self, number: int, _: Any) -> None:
        if number == signal.SIGTERM:
            if self._was_terminated:
                return
            self._was_terminated = True
            self._last_resort.start()
        self._has_come = True
        raise KeyboardInterrupt

    def _abandon(self) -> None:
        if self._leaving.acquire(blocking=False):
            exit_after(self._wind_up, message=INTERRUPTED_MESSAGE, status=INTERRUPTED)


def exit_after(*steps: Callable[[], None], message: str, status: int) -> NoReturn:
    """End the process from any thread, even if a step fails or the main thread is stuck in Ray."""
    try:
        for step in steps:
            step()
    finally:
        console.show_cursor()  # a progress bar may have hidden it
        console.print(message)
        os._exit(status)


def _ignore_for_a_moment(number: int, then: Any) -> None:
    """Not for good, since a notebook or a script may go on after its sweep."""
    deadline = time.monotonic() + _PATIENCE

    def handle(*_: Any) -> None:
        if time.monotonic() > deadline:
            signal.signal(number, then)
            signal.raise_signal(number)

    signal.signal(number, handle)
