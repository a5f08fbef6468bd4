"""Finding the source files behind imports without running them.

A file is read once for each sweep, so that a sweep holds on to the code that it began with.
"""

import ast
import functools
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import tqa_lib
from tqa_lib.identity.project import file_of


class Sources:
    def __init__(self, counts: Callable[[str], bool]) -> None:
        """`counts` says whether a file is the project's, whose imports are followed."""
        self._counts = counts
        self.read = functools.cache(_read)
        self.locate = functools.cache(self._locate)

    def closure(self, modules: Iterable[str], *, lazy: bool) -> tuple[dict[str, str], set[str]]:
        """The project's files behind some modules, by module name, and the other modules imported.

        Imports inside functions are followed only if `lazy`.
        """
        files: dict[str, str] = {}
        others: set[str] = set()
        pending = list(modules)
        while pending:
            name = pending.pop()
            if not name or name in files or name in others:
                continue
            pending.append(name.rpartition(".")[0])
            file = self.locate(name)
            if file.endswith(".py") and self._counts(file):
                files[name] = file
                package = name if file.endswith("/__init__.py") else name.rpartition(".")[0]
                pending += _imported(self.read(file), package, lazy)
            elif file:
                others.add(name)
        return files, others

    def _locate(self, name: str) -> str:
        """The file that importing a module would run, or "". Nothing is imported."""
        if name in sys.modules:
            return file_of(sys.modules[name])
        spec = _spec(name)
        return spec.origin if spec and spec.origin and spec.has_location else ""


def _spec(name: str) -> importlib.machinery.ModuleSpec | None:
    parent, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not parent or name in sys.modules:
            return importlib.util.find_spec(name)
        above = _spec(parent)
        source = importlib.machinery.SourceFileLoader, importlib.machinery.SOURCE_SUFFIXES
        for place in (above and above.submodule_search_locations) or ():
            if spec := importlib.machinery.FileFinder(place, source).find_spec(last):
                return spec
    return None


def _read(file: str) -> bytes:
    with suppress(OSError):
        return Path(file).read_bytes()
    return b""


@functools.cache
def _imported(source: bytes, package: str, lazy: bool) -> list[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in _nodes(ast.parse(source), lazy):
            if isinstance(node, ast.Import):
                names += (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    start = "." * node.level + (node.module or "")
                    start = importlib.util.resolve_name(start, package)
                    names += (_behind(start, alias.name) for alias in node.names)
    return names


def _behind(module: str, name: str) -> str:
    lazy = tqa_lib._LAZY if module == "tqa_lib" else {}
    return lazy.get(name, f"{module}.{name}")


def _nodes(node: ast.AST, lazy: bool) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        typing_only = isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test)
        is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
        if not isinstance(child, ast.expr) and not typing_only and (lazy or not is_function):
            yield child
            yield from _nodes(child, lazy)
