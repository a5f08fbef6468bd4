"""A copy of the script that does nothing but fork a process for each job, and watch it.

A supervisor connects and hands over two descriptors: the job's channel and its log. The server
answers with the process's id, and later with how it ended. If the supervisor hangs up first, the
process is killed with all that it has started.
"""

import os
import selectors
import signal
import socket
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

_IDLE = 20
"""Seconds without a job after which a server with no lifeline ends."""


def listen(path: Path) -> socket.socket:
    """Only its owner can enter the folder of `path`."""
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    listener.bind(str(path))
    listener.listen(socket.SOMAXCONN)
    return listener


class ForkServer:
    def __init__(self, listener: socket.socket, run: Callable[[Connection], None]) -> None:
        """`run` is called in each new process, with its channel."""
        self._listener, self._run = listener, run
        self._selector = selectors.DefaultSelector()
        self._children: dict[int, Connection] = {}
        self._alarm, self._wake = socket.socketpair()
        self._lifeline: Connection | None = None

    def serve(
        self, lifeline: Connection | None = None, on_message: Callable[[Any], None] = print
    ) -> None:
        """Until the lifeline sends None or is cut."""
        self._lifeline = lifeline
        self._wake.setblocking(False)
        signal.set_wakeup_fd(self._wake.fileno(), warn_on_full_buffer=False)
        self._on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
        sources: list[Any] = [self._listener, self._alarm, lifeline]
        for source in filter(None, sources):
            self._selector.register(source, selectors.EVENT_READ)
        last_busy = time.monotonic()
        try:
            while lifeline or time.monotonic() - last_busy < _IDLE:
                ready = [key.fileobj for key, _ in self._selector.select(_IDLE)]
                if lifeline and lifeline in ready:
                    if (message := _next_message(lifeline)) is None:
                        return
                    on_message(message)
                    continue
                self._step(ready)
                last_busy = time.monotonic() if ready or self._children else last_busy
        finally:
            for pid in self._children:
                kill_tree(pid)

    def _step(self, ready: list[Any]) -> None:
        for pid, supervisor in self._children.items():
            if supervisor in ready:
                self._selector.unregister(supervisor)
                kill_tree(pid)
        if self._alarm in ready:
            self._alarm.recv(4096)
            self._reap()
        if self._listener in ready:
            self._fork(self._listener.accept()[0])

    def _reap(self) -> None:
        for pid, supervisor in list(self._children.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                del self._children[pid]
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)  # whatever it has left running
                with suppress(OSError):
                    supervisor.send(os.waitstatus_to_exitcode(status))
                with suppress(KeyError):
                    self._selector.unregister(supervisor)
                supervisor.close()

    def _fork(self, connection: socket.socket) -> None:
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 2)
        supervisor = Connection(connection.detach())
        if not descriptors:  # it only wanted to know that someone is here
            supervisor.close()
            return
        if (pid := os.fork()) == 0:
            supervisor.close()
            self._become_job(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        self._children[pid] = supervisor
        self._selector.register(supervisor, selectors.EVENT_READ)
        with suppress(OSError):
            supervisor.send(pid)

    def _become_job(self, channel: int, log: int) -> NoReturn:
        try:
            os.setsid()
            for descriptor in (1, 2):
                os.dup2(log, descriptor)
            os.close(log)
            os.set_inheritable(channel, False)
            signal.set_wakeup_fd(-1)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])  # see slurm_node.py
            signal.signal(signal.SIGCHLD, self._on_child or signal.SIG_DFL)
            own = self._selector, self._listener, self._alarm, self._wake, self._lifeline
            for each in filter(None, (*own, *self._children.values())):
                each.close()
            self._run(Connection(channel))
        except BaseException:
            os.write(2, traceback.format_exc().encode(errors="replace"))
        finally:
            os._exit(1)


def kill_tree(pid: int) -> None:
    """A process, its group, and those of its descendants that have left the group."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                each.kill()
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)


def _next_message(lifeline: Connection) -> Any:
    with suppress(EOFError, OSError):
        return lifeline.recv()
    return None
