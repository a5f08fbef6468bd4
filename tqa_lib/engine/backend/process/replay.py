"""Running the script again as far as `main()`, where a fork of it is impossible or unsafe.

    python -m tqa_lib.engine.backend.process.replay SNAPSHOT ROOT job CHANNEL
    python -m tqa_lib.engine.backend.process.replay SNAPSHOT ROOT server SOCKET

The first becomes one job's process. The second becomes a machine's fork server. ROOT is where the
project's files are on this machine.
"""

import importlib.machinery
import os
import pickle
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from tqa_lib.engine.backend.process import calls, forking
from tqa_lib.engine.backend.process.code_snapshot import Modules, import_from
from tqa_lib.engine.backend.process.fork_server import ForkServer, listen
from tqa_lib.engine.backend.process.job import Scripted
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.code import SCRIPT
from tqa_lib.identity.project import Project
from tqa_lib.identity.script import Script

MODULE = "tqa_lib.engine.backend.process.replay"
FILE = "replay.pickle"


@dataclass(frozen=True)
class Standpoint:
    """All that is needed to bring the script to where it stood."""

    project: Project
    directory: Path
    path: list[str]
    modules: Modules
    preloaded: set[str]
    libraries: set[str]
    command: list[str]
    """As `sys.orig_argv`."""
    arguments: list[str]
    """The flags that the sweep took for itself."""
    file: str
    module: str
    """The script's name, if it was run with `-m`."""
    source: bytes
    """The script; or where there is none, as in a notebook, the pickled study."""
    earlier: bytes
    """The pickled `calls.earlier`."""
    values: dict[str, str]
    """What the script's values were hashed to."""

    def moved(self, path: str | Path, root: Path) -> Path:
        inside = Path(path).is_absolute() and Path(path).is_relative_to(self.project.root)
        return root / Path(path).relative_to(self.project.root) if inside else Path(path)


def command(snapshot: Path, root: Path, role: str, place: Any) -> list[str]:
    return [sys.executable, "-P", "-m", MODULE, str(snapshot), str(root), role, str(place)]


def job_starter(
    scripted: Scripted, hazard: str, snapshot: Path, root: Path
) -> Callable[[Connection], None]:
    """What a fork server's children do: run the job, or give way to a replay that will."""

    def start(channel: Connection) -> None:
        os.environ.update(channel.recv())  # its GPUs, before anything can look for them
        if hazard:
            os.set_inheritable(channel.fileno(), True)
            os.execv(sys.executable, command(snapshot, root, "job", channel.fileno()))
        scripted.run_job(channel)

    return start


def _main(snapshot: Path, root: Path, role: str, place: str) -> NoReturn:
    replay: Standpoint = pickle.loads((snapshot / FILE).read_bytes())
    moved = {name: (str(replay.moved(m[0], root)), *m[1:]) for name, m in replay.modules.items()}
    import_from(moved)
    sys.path[:] = dict.fromkeys([*(str(replay.moved(p, root)) for p in replay.path), *sys.path])
    with suppress(OSError):
        os.chdir(replay.moved(replay.directory, root))
    file = str(replay.moved(replay.file, root)) if replay.file else ""
    earlier = pickle.loads(replay.earlier)

    def arrive(declared: Any) -> Any:
        if earlier:
            return earlier.pop(0)
        calls.replaying = None
        project = Project(root, Path(file).resolve() if file else None)
        script = Script(root, replay.arguments, project, has_file=bool(file))
        differing = script.differences(replay.values) if file else []
        warning = f"run again on {platform.node()}, the script gave other values to "
        warnings = [warning + in_brief(differing)] if differing else []
        scripted = Scripted(declared, script, warnings=warnings, libraries=replay.libraries)
        if role == "job":
            if any(name.partition(".")[0] == "torch" for name in replay.preloaded):
                scripted.inheritance.preload(["torch"], for_many=False)  # it names the device
            scripted.run_job(Connection(int(place)))
        if not (hazard := forking.hazard(threads_count=True)):
            scripted.inheritance.preload(replay.preloaded)
            scripted.rehearse(replay.libraries, replay.preloaded, Path(place).parent)
        ForkServer(listen(Path(place)), job_starter(scripted, hazard, snapshot, root)).serve()
        os._exit(0)

    calls.replaying = arrive
    if file:
        _run_script(replay, file)
    else:
        arrive(pickle.loads(replay.source))
    sys.exit("Run again, the script ended without starting its sweep.")


def _run_script(replay: Standpoint, file: str) -> None:
    script = ModuleType(SCRIPT)
    script.__file__ = file
    if replay.module:
        script.__package__ = replay.module.rpartition(".")[0]
        script.__spec__ = importlib.machinery.ModuleSpec(replay.module, None, origin=file)
    sys.modules[MODULE], sys.modules[SCRIPT] = sys.modules[SCRIPT], script
    sys.orig_argv[:] = replay.command
    sys.argv[:] = [file, *Script.command_line()]
    exec(compile(replay.source, file, "exec", dont_inherit=True), vars(script))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
