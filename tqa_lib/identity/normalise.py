"""The part of a module's source that can change a result.

Comments, docstrings, layout and the wording of errors cannot. Nor can the statements that only
declare rows, baselines or the study, with whatever only they use: a row's effect is already in its
config. What is left is the statements that bind a name which training needs, and those that act on
something outside the module, such as `torch.set_default_dtype(...)`. Whatever is in doubt counts.
"""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tqa_lib.identity.statements import Module, Statement
from tqa_lib.identity.syntax import FUNCTIONS, Chain, calls_in

EVERYTHING = "*"
"""Among the needed names, it stands for all that the module defines but its declarations."""

_LOADING_NOTHING = ("os.environ", "matplotlib.use")


@dataclass(frozen=True)
class Normalised:
    text: str
    names: frozenset[str]
    """The names that its statements bind."""
    effects: frozenset[Chain]
    """What its statements with outside effects read."""
    loaders: tuple[tuple[range, bool], ...]
    """The lines of each of those statements that makes a call, and whether it has text in it."""


@functools.cache
def normalise(
    source: bytes, needed: frozenset[str] = frozenset([EVERYTHING]), script: bool = False
) -> Normalised:
    """What counts of a module, given the names that training needs from it."""
    module = Module(source, needed, script)
    statements = list(module.statements())
    binders = defaultdict(list)
    for statement in statements:
        for name in statement.binds | statement.changes:
            binders[name].append(statement)

    def behind(start: Iterable[Statement]) -> set[Statement]:
        found = set(pending := list(start))
        while pending:
            new = {s for chain in pending.pop().reads for s in binders[chain[0]]} - found
            found |= new
            pending += new
        return found

    declaring = behind(s for s in statements if s.kind == "declaration")
    explained = declaring | behind(s for s in statements if s.kind == "inert")

    results: set[str] = set()
    for statement in statements:
        if statement.starts or any(chain[0] in results for chain in statement.reads):
            statement.is_late = statement.is_late or not statement.starts
            results |= statement.binds

    def is_root(statement: Statement) -> bool:
        if (statement.binds | statement.changes) & needed:
            return True
        if statement.is_late and EVERYTHING not in needed:  # it does something with the results
            return False
        if statement.kind == "effect":
            return True
        if statement.kind == "declaration":
            return False
        if EVERYTHING in needed:
            return True
        # What nothing uses is there for what it does. But a helper's names serve other modules.
        suspect = module.is_study or isinstance(statement.node, (*FUNCTIONS, ast.ClassDef))
        return suspect and statement.kind != "inert" and statement not in explained

    live = behind(filter(is_root, statements))
    kept = [statement for statement in statements if statement in live]
    imports = sorted({s.text for s in kept if isinstance(s.node, ast.Import | ast.ImportFrom)})
    others = [s for s in kept if not isinstance(s.node, ast.Import | ast.ImportFrom)]
    effects = [statement.node for statement in others if statement.kind == "effect"]
    return Normalised(
        text="\n".join([*imports, *(statement.text for statement in others)]),
        names=frozenset().union(*(statement.binds for statement in kept)),
        effects=frozenset().union(*(s.reads for s in kept if s.kind == "effect")),
        loaders=tuple((_lines(each), _has_text(each)) for each in effects if _may_load(each)),
    )


def _may_load(node: ast.AST) -> bool:
    return any(not ast.unparse(each).startswith(_LOADING_NOTHING) for each in calls_in(node))


def _has_text(node: ast.AST) -> bool:
    return any(isinstance(getattr(each, "value", None), str | bytes) for each in ast.walk(node))


def _lines(node: Any) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
