"""A module as a flat list of statements, each with its kind and the names that it touches."""

import ast
import functools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from tqa_lib.identity.syntax import (
    FUNCTIONS,
    Chain,
    bound_by,
    calls_in,
    chain_of,
    names_bound,
    names_read,
    parameters,
    root_of,
)

_DECLARING = {
    "Baseline", "Column", "Metric", "Model", "Paper", "Row", "Search", "Space", "Stage", "Study",
    "grid", "leave_one_out", "main", "run",
}  # fmt: skip
_STARTING = {"main", "run"}
# Calls that decide only what is shown, or where modules are found.
_HARMLESS = ("print", "pprint", "logging", "warnings", "sys.path", "sys.exit", "os.makedirs")
_PLAIN_DECORATORS = {
    "cache", "contextmanager", "dataclass", "inference_mode", "lru_cache", "no_grad", "wraps",
}  # fmt: skip


@dataclass(eq=False)
class Statement:
    """A simple statement or a definition, with the headers of the blocks around it."""

    node: ast.AST
    text: str
    reads: set[Chain]
    binds: set[str]
    kind: str = "assignment"
    """Or "declaration"; "effect"; "inert", if it does nothing but bind; or "import"."""
    changes: set[str] = field(default_factory=set)
    """The names whose objects it may change."""
    starts: bool = False
    """Whether it runs a study."""
    is_late: bool = False
    """Whether it comes after the last study of its block has run."""


class Module:
    """Cuts a module into statements, and tells what kind each one is."""

    def __init__(self, source: bytes, needed: frozenset[str], script: bool) -> None:
        self._tree, self._script = ast.parse(source), script
        nodes = list(ast.walk(self._tree))
        for node in nodes:
            if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)):
                node.body = [each for each in node.body if not _is_text(each)]
            elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
                node.exc.args = [each for each in node.exc.args if not _is_wording(each)]
        aliases = [
            (n, a) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom) for a in n.names
        ]
        self._imported = {bound_by(alias) for _, alias in aliases}
        self._declaring: set[Chain] = set()
        for node, alias in aliases:
            if isinstance(node, ast.Import) and alias.name == "tqa_lib":
                self._declaring |= {(bound_by(alias), name) for name in _DECLARING}
            elif getattr(node, "module", None) == "tqa_lib":
                names = _DECLARING if alias.name == "*" else _DECLARING & {alias.name}
                self._declaring |= {(alias.asname or name,) for name in names}
        named = (
            (a.name, (a.asname or a.name,))
            for n, a in aliases
            if getattr(n, "module", "") == "tqa_lib"
        )
        self._starting: set[Chain] = {chain for name, chain in named if name in _STARTING}
        self._starting |= {chain for chain in self._declaring if chain[-1] in _STARTING}
        # A function that builds rows or calls `main` is read statement by statement, like the rest.
        self._opened: dict[str, ast.FunctionDef] = {}
        functions = [n for n in self._tree.body if isinstance(n, ast.FunctionDef)]
        functions = [each for each in functions if each.name not in needed]
        while new := [f for f in functions if f.name not in self._opened and self._declares(f)]:
            self._opened |= {function.name: function for function in new}
            self._declaring |= {(function.name,) for function in new}
            self._starting |= {(each.name,) for each in new if self._starts(each)}

        self.is_study = script or self._starts(self._tree)
        """Whether it is a study's script, be it run or imported by another."""

    def statements(self) -> Iterator[Statement]:
        return self._block(self._tree.body, "", set())

    def _block(self, body: list[ast.stmt], above: str, guards: set[Chain]) -> Iterator[Statement]:
        runs = [i for i, n in enumerate(body) if not isinstance(n, FUNCTIONS) and self._starts(n)]
        repeats = "For " in above or "While " in above
        end = runs[-1] + 1 if runs and self._script and not repeats else len(body)
        yield from self._statements(body[:end], above, guards)
        for statement in self._statements(body[end:], above, guards):
            statement.is_late = True
            yield statement

    def _statements(
        self, body: list[ast.stmt], above: str, guards: set[Chain]
    ) -> Iterator[Statement]:
        for node in body:
            if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
                yield from self._block(node.body if self._script else node.orelse, above, guards)
                if (
                    self.is_study and not self._script
                ):  # it has not run, but says what names are for
                    for unrun in self._block(node.body, above, guards):
                        yield Statement(unrun.node, "", unrun.reads, set(), "declaration")
            elif isinstance(node, ast.If | ast.While | ast.For | ast.With):
                yield from self._compound(node, above, guards)
            elif isinstance(node, ast.Try):
                blocks = [("try", node.body), ("else", node.orelse), ("finally", node.finalbody)]
                blocks += [
                    (f"except {h.type and ast.unparse(h.type)}", h.body) for h in node.handlers
                ]
                for header, block in blocks:
                    yield from self._block(block, f"{above}{header}: ", guards)
            elif isinstance(node, ast.FunctionDef) and self._opened.get(node.name) is node:
                head = [*node.decorator_list, *node.args.defaults]
                text = f"def {node.name}({ast.unparse(node.args)})"
                reads = set().union(*map(names_read, head))
                yield Statement(node.args, text, reads, parameters(node), "declaration")
                yield from self._block(node.body, f"{above}in {node.name}: ", guards)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                yield from self._imports(node, above, guards)
            else:
                yield self._simple(node, above, guards)

    def _compound(
        self, node: ast.If | ast.While | ast.For | ast.With, above: str, guards: set[Chain]
    ) -> Iterator[Statement]:
        if isinstance(node, ast.With):
            for item in node.items:
                entered = ast.Expr(item.context_expr)
                bound = item.optional_vars and ast.Assign([item.optional_vars], entered.value)
                yield self._simple(ast.copy_location(bound or entered, node), above, guards)
            yield from self._block(node.body, f"{above}with: ", guards)
            return
        parts = [node.target, node.iter] if isinstance(node, ast.For) else [node.test]
        header = f"{above}{type(node).__name__} {' in '.join(map(ast.unparse, parts))}: "
        guards = guards.union(*map(names_read, parts))
        yield Statement(parts[-1], header, guards, set().union(*map(names_bound, parts)), "inert")
        yield from self._block(node.body, header, guards)
        yield from self._block(node.orelse, f"{header}else: ", guards)

    def _imports(
        self, node: ast.Import | ast.ImportFrom, above: str, guards: set[Chain]
    ) -> Iterator[Statement]:
        start = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            top = (start or alias.name).partition(".")[0]
            known = top == "tqa_lib" or top in sys.stdlib_module_names
            text = f"{above}from {start} import {ast.unparse(alias)}"
            yield Statement(node, text, guards, {bound_by(alias)}, "inert" if known else "import")

    def _simple(self, node: ast.stmt, above: str, guards: set[Chain]) -> Statement:
        statement = Statement(
            node, above + ast.unparse(node), names_read(node) | guards, names_bound(node)
        )
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            decorators = {
                chain_of(getattr(each, "func", each))[-1:] for each in node.decorator_list
            }
            if decorators <= {(name,) for name in _PLAIN_DECORATORS}:
                statement.kind = "inert"
            return statement
        targets = [
            root_of(each)
            for each in ast.walk(node)
            if isinstance(each, ast.Attribute | ast.Subscript)
            and not isinstance(each.ctx, ast.Load)
        ]
        call = node.value if isinstance(node, ast.Expr) else None
        called = call.func if isinstance(call, ast.Call) else None
        if isinstance(called, ast.Attribute):
            targets.append(root_of(called))
        statement.changes = set(targets) - self._imported - {""}
        if self._declares(node):
            statement.kind, statement.starts = "declaration", self._starts(node)
            for name, *_ in statement.reads:  # its arguments are what the parameters hold
                statement.binds |= parameters(self._opened[name]) if name in self._opened else set()
        elif called and _is_harmless(called):
            statement.kind, statement.changes = "inert", set()
        elif (
            statement.changes != set(targets)
            or (call and not targets)
            or isinstance(node, ast.Match)
            or (statement.changes - self._assigned)
        ):
            statement.kind = "effect"
        elif isinstance(node, ast.Assert | ast.Raise | ast.Return) or not calls_in(node):
            statement.kind = "assignment" if targets else "inert"
        return statement

    @functools.cached_property
    def _assigned(self) -> set[str]:
        """The names that the module gives a value. `from x import *` brings others."""
        names = (node for node in ast.walk(self._tree) if isinstance(node, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}

    def _starts(self, node: ast.AST) -> bool:
        return any(chain_of(call.func) in self._starting for call in calls_in(node))

    def _declares(self, node: ast.AST) -> bool:
        return any(chain_of(call.func) in self._declaring for call in calls_in(node))


def _is_harmless(called: ast.expr) -> bool:
    name = ast.unparse(called)
    return name.endswith(".mkdir") or f"{name}.".startswith(tuple(f"{h}." for h in _HARMLESS))


def _is_wording(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
