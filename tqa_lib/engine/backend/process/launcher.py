"""The sweep's side of its jobs' processes: the fork of the script, and the snapshot to replay."""

import os
import pickle
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from tqa_lib.base import files
from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.folders.shipping import copy_to_send, files_to_send, git_position
from tqa_lib.engine.backend.process import calls, forking, replay
from tqa_lib.engine.backend.process.code_snapshot import Modules, import_from, snapshot_modules
from tqa_lib.engine.backend.process.fork_server import ForkServer, listen
from tqa_lib.engine.backend.process.job import Scripted
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.identity.code import SCRIPT
from tqa_lib.identity.project import is_users
from tqa_lib.identity.snapshot import CODE, LARGE
from tqa_lib.identity.variables import COMPUTING, matching

PROJECT = "project"
"""The snapshot's folder of the project's files."""


class Launcher:
    """Make it before anything else happens in this process: it forks at once."""

    def __init__(self, planner: Planner, threads: int) -> None:
        """`threads` are those that most jobs will have."""
        self._planner, self._script, self._threads = planner, planner.script, threads
        self.folder = Path(tempfile.mkdtemp(prefix="tqa-", dir="/tmp"))  # a socket's path is short
        self.socket = self.folder / "socket"
        # A notebook's threads are its kernel's.
        self._hazard = forking.hazard(threads_count=bool(self._script.file))
        self._is_started = False
        scripted, listener = Scripted(planner.declared, self._script), listen(self.socket)
        self._lifeline, servers_end = Pipe()
        if (pid := os.fork()) == 0:
            self._lifeline.close()
            if not forking.users_threads(os.environ):
                os.environ.pop(forking.THREAD_VARIABLE, None)
            start = replay.job_starter(
                scripted, self._hazard, self.folder / "snapshot", self._script.project.root
            )
            self._serve(ForkServer(listener, start), servers_end, scripted)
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
                imports = self._script.closure()[1], self._script.libraries()
                self._lifeline.send((self._modules, *imports, for_many))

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
        standpoint = replay.Standpoint(
            project=script.project,
            directory=script.directory,
            path=[each or str(script.directory) for each in script.path],
            modules=self._modules,
            preloaded=script.closure()[1],
            libraries=script.libraries(),
            command=sys.orig_argv,
            arguments=script.arguments,
            file=script.file,
            module=spec.name if spec else "",
            source=script.sources.read(script.file) if script.file else self._pickled(),
            earlier=pickle.dumps(calls.earlier if script.file else []),
            values=script.values(),
        )
        folder.mkdir()
        (folder / replay.FILE).write_bytes(pickle.dumps(standpoint))
        return folder

    def snapshot_with_files(self) -> Path:
        """With the project's files, for a machine without them."""
        root = self._script.project.root
        copies, is_output = self.snapshot / PROJECT, self._planner.present(None).is_output
        sent = files_to_send(root, self._planner.named, is_output)
        texts = {Path(file).resolve(): source for file, source in self._sources.items()}
        texts |= {root / ".git" / name: text for name, text in git_position(root).items()}
        for path in (path for path in {*sent, *texts} if path.is_relative_to(root)):
            (copy := copies / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(texts[path]) if path in texts else shutil.copy(path, copy)
        copies.mkdir(exist_ok=True)
        for tree in self._planner.trees.values():
            copy_to_send(tree, sent, self.snapshot / tree.digest)
        return self.snapshot

    def variables(self) -> dict[str, str]:
        """What other machines are given: those that the code mentions, and the user's threads."""
        texts = [*self._sources.values(), *map(os.fsencode, self._planner.words)]
        texts += (each.encode(errors="replace") for each in self._script.strings())
        for file in self.snapshot.glob("*/**/*") if self._planner.words else ():
            is_program = file.name.endswith(CODE) or os.access(file, os.X_OK)
            if is_program and file.is_file() and file.stat().st_size <= LARGE:
                texts.append(file.read_bytes())
        words = {word.decode() for text in texts for word in re.findall(rb"\w+", text)}
        environment = self._script.environment
        named = {name: environment[name] for name in matching([*words, *COMPUTING], environment)}
        return named | forking.users_threads(environment)

    @property
    def _sources(self) -> dict[str, bytes]:
        script = self._script
        sources = {file: source for file, source, _ in self._modules.values() if is_users(file)}
        return sources | ({script.file: script.sources.read(script.file)} if script.file else {})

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

    def _serve(self, server: ForkServer, lifeline: Connection, scripted: Scripted) -> NoReturn:
        def get_ready(message: tuple[Modules, set[str], set[str], bool]) -> None:
            modules, wanted, libraries, for_many = message
            import_from(modules)
            scripted.inheritance.preload(wanted, for_many=for_many)
            scripted.inheritance.expect(self._threads)
            scripted.rehearse(libraries, wanted, self.folder)

        try:
            os.setsid()  # Ctrl-C is for the sweep, which then ends this
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(nothing, descriptor)
            server.serve(lifeline, get_ready)
        finally:
            files.remove(self.folder)
            os._exit(0)
