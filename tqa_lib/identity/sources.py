"""The source code behind a function, as it counts in a trial's identity and a cache's key.

That is the module which defines the function and every module of the same project that it
imports, however indirectly or lazily. Files are read once per process, so a sweep holds on to the
code it began with.
"""

import ast
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tqa_lib import _LAZY
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.normalise import essence

LIBRARY = Path(__file__).resolve().parents[1]

# These carry work about without deciding any result, so editing them invalidates nothing.
_PLUMBING = {"base", "identity", "spec", "engine", "report", "cli"}


@dataclass(frozen=True)
class Origin:
    """Where a function or class is defined, in a form that can be stored and checked later."""

    top: str
    """The folder that imports start from; "" for this library, wherever it is installed."""
    file: str
    name: str


def origin(code: Any) -> Origin:
    """Where `code` is defined. Without a file, as in a notebook, its name is a hash of it."""
    name = getattr(code, "__qualname__", "<object>")
    defined = code.func if isinstance(code, functools.partial) else inspect.unwrap(code)
    module = sys.modules.get(defined.__module__)
    path = Path(getattr(module, "__file__", None) or "").resolve()
    if module is None or not path.is_file():
        import cloudpickle

        return Origin(
            "", "", name if inspect.isclass(code) else digest(cloudpickle.dumps(code).hex())
        )
    if path.is_relative_to(LIBRARY):
        return Origin("", path.relative_to(LIBRARY.parent).as_posix(), name)
    return _in_project(module, path, name)


def origins_of(*codes: Any) -> tuple[Origin, ...]:
    """Where some code is defined and, if any of it holds values, the script that is running.

    In `partial(train, depth=3)` or `make_train(3)`, the 3 is written outside the defining module.
    """
    origins = tuple(map(origin, codes))
    script = sys.modules["__main__"]
    path = Path(getattr(script, "__file__", None) or "").resolve()
    if path.is_file() and any(map(_holds_values, codes)):
        return (*origins, _in_project(script, path, "<script>"))
    return origins


def code_digest(*codes: Any) -> str:
    """A hash of the code behind some functions or classes."""
    return origins_digest(tuple(map(origin, codes)))


@functools.cache
def origins_digest(origins: tuple[Origin, ...]) -> str:
    """As `code_digest`. Raises OSError if a file is gone."""
    texts = {}
    for name, path in source_files(origins).items():
        defined_here = frozenset(each.name for each in origins if each.file == name)
        texts[name] = essence(read(path), defined_here)
    return digest([texts, [each.name for each in origins]])


@functools.cache
def source_files(origins: tuple[Origin, ...]) -> dict[str, Path]:
    """The files behind some definitions, by their path from where imports start."""
    found: dict[str, Path] = {}
    pending = [(Path(each.top or LIBRARY.parent), each.file) for each in origins if each.file]
    while pending:
        top, name = pending.pop()
        if name not in found and not _is_plumbing(name):
            found[name] = top / name
            pending += _imports(top, name)
    return found


@functools.cache
def read(path: Path) -> bytes:
    """A source file as it was when this process first asked."""
    return path.read_bytes()


def _in_project(module: ModuleType, path: Path, name: str) -> Origin:
    top = path.parents[len(module.__package__.split(".")) if module.__package__ else 0]
    return Origin(str(top), path.relative_to(top).as_posix(), name)


def _holds_values(code: Any) -> bool:
    """Whether it is a closure, a partial, a bound method or a callable object."""
    code = inspect.unwrap(code)
    if inspect.isfunction(code):
        return "<locals>" in code.__qualname__
    return not inspect.isclass(code)


def _is_plumbing(name: str) -> bool:
    parts = name.split("/")
    return parts[0] == LIBRARY.name and (len(parts) == 2 or parts[1] in _PLUMBING)


def _imports(top: Path, name: str) -> Iterator[tuple[Path, str]]:
    """The files of this library, or of its own project, that a file imports."""
    package = name.split("/")[:-1]
    for parts in _imported_names(read(top / name), package):
        for base in _places(top, package, parts[0]):
            for end in range(1, len(parts) + 1):
                stem = "/".join(parts[:end])
                candidates = (f"{stem}.py", f"{stem}/__init__.py")
                yield from ((base, file) for file in candidates if (base / file).is_file())


def _places(top: Path, package: list[str], imported: str) -> list[Path]:
    """Where a top-level module may lie and still belong to the project."""
    if imported == LIBRARY.name:
        return [LIBRARY.parent]
    if package[:1] == [imported]:
        return [top]
    if package[:1] == [LIBRARY.name] or _is_installed(top):
        return []
    # Folders put on the path by PYTHONPATH, an editable install or the script itself.
    others = (Path(entry).resolve() for entry in sys.path)
    return [top, *(path for path in others if path != top and not _is_installed(path))]


def _is_installed(folder: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(folder.parts)
    return in_packages or folder.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


def _imported_names(source: bytes, package: list[str]) -> Iterator[list[str]]:
    nodes = list(ast.walk(ast.parse(source)))
    aliases = (node for node in nodes if isinstance(node, ast.alias) and node.name == LIBRARY.name)
    library = {LIBRARY.name, *(alias.asname for alias in aliases)}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.Attribute) and node.attr in _LAZY:  # such as tqa_lib.fit
            if isinstance(node.value, ast.Name) and node.value.id in library:
                yield _LAZY[node.attr].split(".")
        elif isinstance(node, ast.ImportFrom) and node.module == LIBRARY.name:
            public = (_LAZY.get(alias.name, f"tqa_lib.{alias.name}") for alias in node.names)
            yield from (module.split(".") for module in public)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*start, *module, alias.name] for alias in node.names)
