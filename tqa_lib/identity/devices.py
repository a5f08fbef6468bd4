"""The globals with which a script only notes whether its machine has a GPU.

A login node and a GPU node give them different values, and must yet agree on what is finished.
"""

import ast
import functools
import re
import sys
from collections.abc import Iterator
from typing import Any

from tqa_lib.identity.syntax import names_read

_ASKS = re.compile(r"(\w+\.)*(cuda|mps|accelerator)\.(is_available|is_built|device_count)")


def is_device(value: Any) -> bool:
    """A device, its name, or a yes or no."""
    torch = sys.modules.get("torch")
    if type(value) is str:
        return bool(re.fullmatch(r"(cpu|cuda|mps)(:\d+)?", value))
    return type(value) is bool or bool(torch and type(value) is torch.device)


@functools.cache
def found_devices(source: bytes) -> frozenset[str]:
    """The names that a module sets from torch's answer, and from nothing else but constants."""
    try:
        assignments = list(_assignments(ast.parse(source).body, ()))
    except (SyntaxError, ValueError):
        return frozenset()
    found: set[str] = set()
    for name in dict.fromkeys(name for name, _ in assignments):
        used = {each for own, used in assignments if own == name for each in used}
        asked = {each for each in used if each in found or _ASKS.fullmatch(each)}
        if asked and used - asked <= {"torch.device"}:
            found.add(name)
    return frozenset(found)


def _assignments(
    statements: list[ast.stmt], tests: tuple[str, ...]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each name that is set, with the names in its value and in the tests that lead to it."""
    for each in statements:
        if isinstance(each, ast.If):
            is_main = ast.unparse(each.test) == "__name__ == '__main__'"
            inner = tests if is_main else (*tests, *_names(each.test))
            yield from _assignments([*each.body, *each.orelse], inner)
        elif isinstance(each, ast.Assign | ast.AnnAssign) and each.value:
            for target in each.targets if isinstance(each, ast.Assign) else [each.target]:
                yield ast.unparse(target), (*tests, *_names(each.value))
        else:  # a loop or a function may set it in any way
            for node in ast.walk(each):
                if isinstance(node, ast.Global):
                    yield from ((name, ("",)) for name in node.names)
            if not isinstance(each, ast.FunctionDef | ast.ClassDef):
                stored = (n for n in ast.walk(each) if isinstance(getattr(n, "ctx", 0), ast.Store))
                yield from ((ast.unparse(node), ("",)) for node in stored)


def _names(node: ast.AST) -> set[str]:
    return {".".join(chain) for chain in names_read(node)}
