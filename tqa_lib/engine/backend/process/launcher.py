"""The sweep's side of its jobs' processes: the fork of the script, and the snapshot to replay."""

import os
import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from tqa_lib.base import files
from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.process import calls, forking, replay
from tqa_lib.engine.backend.process.code_snapshot import Modules, import_from, snapshot_modules
from tqa_lib.engine.backend.process.fork_server import ForkServer, listen
from tqa_lib.engine.backend.process.job import Scripted, rehearse
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.identity.inputs import INCIDENTAL
from tqa_lib.identity.named_files import nearby_files
from tqa_lib.identity.project import is_users
from tqa_lib.identity.script import SCRIPT

PROJECT = "project"
"""The snapshot's folder of the project's files."""
_SMALL_FILE, _ALL_SMALL_FILES = 1 << 20, 50 << 20


class Launcher:
    """Make it before anything else happens in this process: it forks at once."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._script = planner, planner.script
        self.folder = Path(tempfile.mkdtemp(prefix="tqa-", dir="/tmp"))  # a socket's path is short
        self.socket = self.folder / "socket"
        # A notebook's threads are its kernel's.
        self._hazard = forking.hazard(threads_count=bool(self._script.file))
        self._is_started = False
        scripted, listener = Scripted(planner.declared, self._script), listen(self.socket)
        self._lifeline, servers_end = Pipe()
        if (pid := os.fork()) == 0:
            self._lifeline.close()
            start = replay.job_starter(
                scripted, self._hazard, self.folder / "snapshot", self._script.project.root
            )
            self._serve(ForkServer(listener, start), servers_end, scripted.inheritance)
        self._pid = pid
        listener.close()
        servers_end.close()

    def start(self, *, for_many: bool = True) -> None:
        """Get ready for jobs. A sweep that has none is spared this."""
        if not self._is_started:
            self._is_started = True
            if self._hazard:
                again = (
                    "runs the script again as far as its sweep"
                    if self._script.file
                    else "starts a new Python"
                )
                console.print(f"Each trial {again}, since {self._hazard}.")
                _ = self.snapshot
            else:
                self._lifeline.send((self._modules, self._script.closure()[1], for_many))

    def check(self) -> None:
        if self._lifeline.poll():
            raise OSError(
                "the process that starts the trials was killed, perhaps for lack of memory."
                " Finished results are kept; run the same command to go on."
            )

    def stop(self) -> None:
        with suppress(OSError):
            self._lifeline.send(None)
        self._lifeline.close()
        with suppress(ChildProcessError):
            os.waitpid(self._pid, 0)
        files.remove(self.folder)

    @cached_property
    def snapshot(self) -> Path:
        """A folder with all that `replay` needs, on this machine or another."""
        script, folder = self._script, self.folder / "snapshot"
        spec = getattr(sys.modules[SCRIPT], "__spec__", None)
        recipe = replay.Replay(
            project=script.project,
            directory=script.directory,
            path=[each or str(script.directory) for each in script.path],
            modules=self._modules,
            preloaded=script.closure()[1],
            command=sys.orig_argv,
            arguments=script.arguments,
            file=script.file,
            module=spec.name if spec else "",
            source=script.sources.read(script.file) if script.file else self._pickled(),
            earlier=pickle.dumps(calls.earlier if script.file else []),
            values=script.values(),
        )
        folder.mkdir()
        (folder / replay.FILE).write_bytes(pickle.dumps(recipe))
        return folder

    def snapshot_with_files(self) -> Path:
        """With the project's modules, the files that they name and its small files.

        That is for a machine without them.
        """
        script, root = self._script, self._script.project.root
        sources = {file: source for file, source, _ in self._modules.values() if is_users(file)}
        sources |= {script.file: script.sources.read(script.file)} if script.file else {}
        literals = frozenset().union(*map(script.literals, sources), script.strings())
        named = [path for path in self._planner.named(literals) if path not in script.outputs]
        for file in {*named, *sources, *self._small_files()}:
            if (path := Path(file).parent.resolve() / Path(file).name).is_relative_to(root):
                copy = self.snapshot / PROJECT / path.relative_to(root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                if file in sources:
                    copy.write_bytes(sources[file])
                else:
                    shutil.copy(file, copy)
        return self.snapshot

    def _small_files(self) -> Iterator[str]:
        """Such as the modules of an outside program, and configs that are found by name."""
        present, room = self._planner.present(None), _ALL_SMALL_FILES
        for file in nearby_files(self._script.project.root):
            size = Path(file).stat().st_size
            if size <= min(_SMALL_FILE, room) and not present.is_output(file):
                room -= size
                yield file

    def variables(self) -> dict[str, str]:
        """Those that the project's code mentions, which other machines are given."""
        script = self._script
        sources = [source for file, source, _ in self._modules.values() if is_users(file)]
        sources += [script.sources.read(script.file)] if script.file else []
        text = b" ".join(sources).decode(errors="replace") + " ".join(script.strings())
        words = set(re.findall(r"\w+", text)).difference(INCIDENTAL)
        return {name: value for name, value in script.environment.items() if name in words}

    @cached_property
    def _modules(self) -> Modules:
        return snapshot_modules(self._script)

    def _pickled(self) -> bytes:
        import cloudpickle

        try:
            return bytes(cloudpickle.dumps(self._planner.declared))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"the study cannot be sent to another process: {error}. Open files and"
                " connections inside the training function, or put the study in a script."
            ) from error

    def _serve(
        self, server: ForkServer, lifeline: Connection, inheritance: forking.Inheritance
    ) -> NoReturn:
        def get_ready(message: tuple[Modules, set[str], bool]) -> None:
            import_from(message[0])
            rehearse(self.folder)
            inheritance.preload(message[1], for_many=message[2])

        try:
            os.setsid()  # Ctrl-C is for the sweep, which then ends this
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(nothing, descriptor)
            server.serve(lifeline, get_ready)
        finally:
            files.remove(self.folder)
            os._exit(0)
