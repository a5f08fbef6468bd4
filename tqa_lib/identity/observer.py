"""Noting what a process reads and writes: files, folders, modules and environment variables.

Python child processes load this file on its own, perhaps in another environment, so it imports
only the standard library. An event is a kind, a name and, for a path, its stamp at that moment:

    read, write   a file was opened, or was written, renamed or removed
    probe         it was asked whether a path exists, or C code may have been given it
    list, tree    a folder's names were read; everything at a path was read
    code, import  a source file was run; a module was imported by name
    env, cwd      a variable was read; a path depended on the working folder
    append        a file was opened to be added to, which is a write as well
    sets          variables that a child was given, whatever they are in the user's shell
    python        a Python child has begun to observe itself
    warning       something that the table should say
"""

from __future__ import annotations

import builtins
import functools
import itertools
import json
import os
import re
import shlex
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType, ModuleType
from typing import Any

VARIABLE = "TQA_OBSERVE"
"""Tells a child process where to log, and what to leave out."""
FOLDER = "folder"
"""The stamp of every folder. That of a path with nothing at it is empty."""
ANYTHING = "*"
"""What a program that cannot be observed is taken to write."""

_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "child_site")
_SYSTEM: tuple[str, ...] = (
    "/bin/",
    "/dev/",
    "/etc/",
    "/lib/",
    "/lib64/",
    "/proc/",
    "/sbin/",
    "/sys/",
    "/System/",
)
_SYSTEM += tuple(f"/usr/{name}/" for name in ("bin", "include", "lib", "lib64", "sbin", "share"))
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
# What these read is where code lies and what it says, not data.
_MACHINERY = {"importlib", "importlib_metadata", "inspect", "linecache", "pkg_resources", "site"}
_CODE = re.compile(r"\.(py[cix]?|pth|egg-link|(dist|egg)-info(/.*)?)$")
# These read a variable because the code that calls them, or its config file, names it.
_GO_BETWEENS = {
    "click", "collections", "decouple", "dotenv", "environs", "hydra", "omegaconf", "os",
    "posixpath", "pydantic_settings", "string", "typer",
}  # fmt: skip
# Functions that open their file in C, with the position of that argument.
_OPENED_IN_C = {
    "cv2": [("imread", "read", 0), ("imwrite", "write", 0)],
    "pyarrow.feather": [("read_table", "read", 0), ("write_feather", "write", 1)],
    "pyarrow.parquet": [("read_table", "tree", 0), ("write_table", "write", 1)],
    "safetensors.numpy": [("load_file", "read", 0), ("save_file", "write", 1)],
    "safetensors.torch": [("load_file", "read", 0), ("save_file", "write", 1)],
    "torch": [("save", "write", 1)],
}
_WRITING = {"os.link": 1, "os.remove": 0, "os.symlink": 1, "os.truncate": 0}

_stat = os.stat
_observers: list[Observer] = []
_patches = ExitStack()
_thread = threading.local()
_on_import: dict[str, list[Callable[[ModuleType], None]]] = {}


class Observer:
    """Passes events on to `sink`, but for those of the `ignored` paths that are not `kept`."""

    def __init__(
        self, sink: Callable[[list[str]], None], ignored: Sequence[str], kept: Sequence[str]
    ) -> None:
        self._sink = sink
        self._ignored, self._kept = (tuple(f"{p}/" for p in paths) for paths in (ignored, kept))
        self._seen: dict[tuple[str, str], str] = {}
        self._bystanders = set(sys._current_frames()) - {threading.get_ident()}

    def watches(self, path: str) -> bool:
        path += "/"
        if path.startswith(self._kept) or path.startswith("/dev/shm/"):
            return "/__pycache__/" not in path
        installed = "-packages/" in path or "/__pycache__/" in path
        return not installed and not path.startswith(self._ignored + _SYSTEM)

    def tell(self, kind: str, name: str, stamp: str = "") -> None:
        """The first read of a file is the one that counts, and the last answer about a path."""
        earlier = self._seen.get((kind, name))
        is_news = earlier is None or (kind == "probe" and bool(earlier) != bool(stamp))
        if is_news and threading.get_ident() not in self._bystanders:
            self._seen[kind, name] = stamp
            self._sink([kind, name, stamp])


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Observe this process for the length of a block. Blocks may be nested."""
    _start(observer)
    try:
        yield
    finally:
        _observers.remove(observer)
        if not _observers:
            _patches.close()


def log_to(log: str, ignored: Sequence[str], kept: Sequence[str]) -> None:
    """From now on, append the events of this process and of its Python children to a file."""
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.environ.update(for_children(os.environ, log, ignored, kept))
    own = [os.path.dirname(os.__file__), os.path.dirname(sys.executable), _SITE, __file__]
    own.append(os.path.join(sys.base_prefix, "share", "locale"))  # argparse looks there

    def append(event: list[str]) -> None:
        os.write(descriptor, f"{json.dumps(event)}\n".encode())

    _start(Observer(append, [*ignored, *own], kept))


def stop() -> None:
    """End what `log_to` began."""
    _observers.clear()
    _patches.close()


def for_children(environment: Any, *settings: Any) -> dict[str, str]:
    """The variables that make a Python process log as `log_to(*settings)` would."""
    path = [each for each in environment.get("PYTHONPATH", "").split(os.pathsep) if each]
    return {
        VARIABLE: json.dumps(settings) if settings else os.environ[VARIABLE],
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([_SITE, *path])),
    }


@contextmanager
def paused() -> Iterator[None]:
    """Leave this thread unobserved."""
    before, _thread.paused = getattr(_thread, "paused", False), True
    try:
        yield
    finally:
        _thread.paused = before


def note(kind: str, target: Any, stamp: str | None = None) -> None:
    """Note an event about a path. Anything else that a file function takes is passed over."""
    if not _is_on() or not isinstance(target, (str, bytes, os.PathLike)):
        return
    with paused(), suppress(OSError, ValueError):
        given = os.fsdecode(target)
        path = os.path.realpath(given) if ".." in given else os.path.abspath(given)
        watching = [observer for observer in _observers if observer.watches(path)]
        if not watching or (kind in ("read", "probe", "list") and _is_code_lookup(kind, path)):
            return
        stamp = stamp_at(path) if stamp is None else stamp
        for observer in watching:
            observer.tell(kind, path, stamp)
            if kind not in ("write", "append") and not os.path.isabs(given):
                observer.tell("cwd", path)


def note_name(kind: str, name: str) -> None:
    """Note an event about a variable or a module."""
    for observer in _observers if _is_on() else ():
        observer.tell(kind, name)


def is_watched(path: str) -> bool:
    return any(observer.watches(path) for observer in _observers)


def has_missed_python() -> bool:
    """Whether this process is logged, and none of its children has been."""
    with paused():
        if not _observers or VARIABLE not in os.environ:
            return False
        with open(json.loads(os.environ[VARIABLE])[0], "rb") as log:
            return not any(line.startswith(b'["python"') for line in log)


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back as soon as a module is imported, which may be now. Only while observing."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _on_import.setdefault(name, []).append(callback)


def status(path: str) -> os.stat_result | None:
    try:
        return _stat(path)
    except OSError:
        return None


def stamp_of(found: os.stat_result) -> str:
    """Changes whenever a file's content does."""
    return f"{found.st_size}:{found.st_ino}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def stamp_at(path: str) -> str:
    found = status(path)
    if found and stat.S_ISREG(found.st_mode):
        return stamp_of(found)
    return FOLDER if found and stat.S_ISDIR(found.st_mode) else ""


def _is_on() -> bool:
    return bool(_observers) and not getattr(_thread, "paused", False)


def _start(observer: Observer) -> None:
    _add_audit_hook()
    if not _observers:
        _patch_all()
    _observers.append(observer)


@functools.cache
def _add_audit_hook() -> None:
    """Once, since it can never be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _AUDITED and _is_on():
            _audit(event, arguments)

    sys.addaudithook(hook)


_AUDITED = {
    "cpython.run_file", "ctypes.dlopen", "exec", "import", "open", "os.exec", "os.listdir",
    "os.mkdir", "os.posix_spawn", "os.rename", "os.scandir", "os.system", "sqlite3.connect",
    "pickle.find_class", "subprocess.Popen", *_WRITING,
}  # fmt: skip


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


def _callers() -> Iterator[tuple[FrameType, str]]:
    """Each calling frame outside this file, with its top-level package."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_globals is not globals():
            yield frame, str(frame.f_globals.get("__name__")).partition(".")[0]
        frame = frame.f_back


def _is_watched(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith("<frozen") and _observers[-1].watches(file)


def _is_machinery() -> bool:
    """Whether the cause is an import or a look at source code, rather than the user's own code."""
    for frame, package in _callers():
        if package in _MACHINERY or package.startswith("_frozen_importlib"):
            return True
        if _is_watched(frame):
            return False
    return False


def _is_code_lookup(kind: str, path: str) -> bool:
    """The import system also fetches a package's data, as for `importlib.resources`."""
    is_data = kind == "read" and not _CODE.search(path) and stamp_at(path) not in ("", FOLDER)
    return not is_data and _is_machinery()


def _is_users_import() -> bool:
    callers = (frame for frame, package in _callers() if "importlib" not in package)
    return _is_on() and any(map(_is_watched, itertools.islice(callers, 1)))


def _note_missing(module: str | None) -> None:
    """The user's code may go on without a module, and do otherwise once it is there."""
    if not module or not _is_users_import():
        return
    parent, _, name = module.rpartition(".")
    with paused():
        for folder in getattr(sys.modules.get(parent), "__path__", () if parent else sys.path):
            for file in (f"{name}.py", f"{name}/__init__.py"):
                path = os.path.abspath(os.path.join(folder, file))
                for observer in (each for each in _observers if each.watches(path)):
                    observer.tell("probe", path, stamp_at(path))


def _note_variable(name: str | None) -> None:
    """`None` is a walk over all variables, which counts for those that the caller has words for."""
    for frame, package in _callers():
        if _is_watched(frame):
            place = id(frame), frame.f_lasti
            if name is None:
                _thread.walking = place
                words = (word for word in frame.f_code.co_consts if isinstance(word, str))
                for word in filter(_VARIABLE_NAME.fullmatch, words):
                    note_name("env", f"{word}*")
            elif getattr(_thread, "walking", None) != place:
                note_name("env", name)
        if _is_watched(frame) or package not in _GO_BETWEENS:
            return


class _Environment(os._Environ):
    def __getitem__(self, name: str) -> str:
        if _is_on():
            _note_variable(name)
        return str(super().__getitem__(name))

    def __iter__(self) -> Iterator[str]:
        for name in super().__iter__():
            if _is_on():
                _note_variable(None)
            yield name


def _patch(owner: Any, name: str, before: Callable[..., None]) -> None:
    """Have `before` see the arguments of each call of a function."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        before(arguments, keywords)
        return original(*arguments, **keywords)

    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(wrapper)
    _replace(owner, name, wrapper)


def _replace(owner: Any, name: str, value: Any) -> None:
    _patches.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _noting(kind: str, position: int) -> Callable[..., None]:
    def before(arguments: Any, keywords: dict[str, Any]) -> None:
        if keywords.get("dir_fd") is None:
            for target in [*arguments, *keywords.values()][position : position + 1]:
                note(kind, target)

    return before


def _patch_all() -> None:
    """Watch what raises no audit event."""
    _replace(os.environ, "__class__", _Environment)
    _patch(os, "stat", _noting("probe", 0))
    _patch(os, "access", _noting("probe", 0))
    _patch(
        os, "getcwd", lambda *_: None if not _is_on() or _is_machinery() else note_name("cwd", "")
    )
    _patch(subprocess.Popen, "__init__", _keep_observing)
    _patch_imports()
    _patches.callback(_on_import.clear)
    for name, functions in _OPENED_IN_C.items():
        when_imported(name, functools.partial(_patch_library, functions))


def _patch_library(functions: list[tuple[str, str, int]], module: ModuleType) -> None:
    for name, kind, position in functions:
        if hasattr(module, name):
            _patch(module, name, _noting(kind, position))


def _keep_observing(arguments: Any, keywords: dict[str, Any]) -> None:
    """A child that is given an environment of its own is observed too."""
    if keywords.get("env") is not None and VARIABLE in os.environ:
        with paused():
            keywords["env"] = {**keywords["env"], **for_children(keywords["env"])}


def _patch_imports() -> None:
    """Importing a module that is already loaded raises no event, and yet its code is used."""
    plain, bootstrap = builtins.__import__, sys.modules["_frozen_importlib"]
    by_name = bootstrap._gcd_import

    def imported(module: Any) -> None:
        space = getattr(module, "__dict__", {}) if type(module) is ModuleType else {}
        file = space.get("__name__") != "__main__" and space.get("__file__")
        if file and _observers and _observers[-1].watches(file):
            note_name("import", space["__name__"])
        for name in [name for name in _on_import if name in sys.modules]:
            if not getattr(sys.modules[name].__spec__, "_initializing", False):
                for callback in _on_import.pop(name, ()):
                    callback(sys.modules[name])

    def statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        try:
            module = plain(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            _note_missing(error.name)
            raise
        imported(module if fromlist else sys.modules.get(name))
        if name == "__main__" and _is_users_import():
            for each in fromlist or ("*",):
                note_name("import", f"{name}:{each}")
        for each in fromlist or ():
            if inner := sys.modules.get(f"{getattr(module, '__name__', '')}.{each}"):
                imported(inner)
        return module

    def call(*arguments: Any) -> Any:
        try:
            imported(module := by_name(*arguments))
        except ModuleNotFoundError as error:
            _note_missing(error.name)
            raise
        return module

    _replace(builtins, "__import__", statement)
    _replace(bootstrap, "_gcd_import", call)
