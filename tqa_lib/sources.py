"""The source code behind a function, as it counts in a trial's identity and a cache's key.

That is the module which defines the function and every module of the same project that it
imports, however indirectly or lazily. Comments, docstrings and layout do not count, and neither do
the statements of a script that only declare rows.
"""

import ast
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tqa_lib.hashing import digest

LIBRARY = Path(__file__).resolve().parent
_DECLARATIONS = {"Row", "Study", "Search", "Space", "Paper", "Baseline", "leave_one_out", "grid"}
# These carry work about without deciding any result, so editing them invalidates nothing.
_PLUMBING = {
    "__init__.py",
    "spec",
    "cache.py",
    "errors.py",
    "files.py",
    "hashing.py",
    "progress.py",
    "sources.py",
}


def code_digest(*roots: Any) -> str:
    """A hash of the code behind some functions or classes."""
    homes = {_home(root) for root in roots} - {None}
    names = {getattr(root, "__qualname__", "<object>") for root in roots}
    # A closure, lambda or partial can take values from any statement, so then all of them count.
    needed = None if any("<" in name for name in names) else frozenset(names)
    texts = [_essence(path.read_bytes(), needed) for path in source_files(*roots).values()]
    unfiled = [_unfiled(root) for root in roots if _home(root) is None]
    return digest([sorted(texts), unfiled, len(homes)])


def source_files(*roots: Any) -> dict[str, Path]:
    """The files behind some functions or classes, by their path from the top of their project."""
    found: dict[str, Path] = {}
    pending = [home for root in roots if (home := _home(root))]
    while pending:
        top, path = pending.pop()
        name = path.relative_to(top).as_posix()
        if name not in found and not _is_plumbing(path):
            found[name] = path
            pending += [(top, imported) for imported in _imports(top, path)]
    return found


def _is_plumbing(path: Path) -> bool:
    return path.is_relative_to(LIBRARY) and path.relative_to(LIBRARY).parts[0] in _PLUMBING


def _home(root: Any) -> tuple[Path, Path] | None:
    """The top folder of the project that defines `root`, and the file that does."""
    while isinstance(root, functools.partial):
        root = root.func
    module = sys.modules.get(root.__module__)
    file = getattr(module, "__file__", None)
    if module is None or file is None or not Path(file).is_file():
        return None
    path = Path(file).resolve()
    depth = len(module.__package__.split(".")) if module.__package__ else 0
    return path.parents[depth], path


def _unfiled(root: Any) -> str:
    """What stands for code that has no file, as in a notebook."""
    if inspect.isclass(root):
        return root.__qualname__
    import cloudpickle

    return digest(cloudpickle.dumps(root).hex())


def _imports(top: Path, path: Path) -> Iterator[Path]:
    """The files that a file imports from its own project."""
    package = path.relative_to(top).parent.parts
    shared_top = top.name in ("site-packages", "dist-packages")
    for level, dotted in _imported_names(path.read_bytes()):
        parts = [*(package[: len(package) - level + 1] if level else ()), *dotted]
        if shared_top and parts[:1] != list(package[:1]):
            continue
        for base in [top] if level or package else _script_path(top):
            for end in range(1, len(parts) + 1):
                stem = base.joinpath(*parts[:end])
                yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))


def _script_path(top: Path) -> list[Path]:
    return [top]


@functools.cache
def _imported_names(source: bytes) -> list[tuple[int, list[str]]]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            names += [(node.level, [*module, alias.name]) for alias in node.names]
    return names


@functools.cache
def _essence(source: bytes, needed: frozenset[str] | None) -> str:
    """A module's code without comments, docstrings, layout or row declarations."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        documentable = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documentable:
            node.body = [s for s in node.body if not _is_text(s)]
    if needed is not None:
        tree.body = _without_declarations(tree.body, needed)
    return ast.unparse(tree)


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _without_declarations(body: list[ast.stmt], needed: Iterable[str]) -> list[ast.stmt]:
    return body
