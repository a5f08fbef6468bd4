"""The part of a module that can change a result.

Comments, docstrings and layout cannot. Nor can the statements of a script that only declare its
rows: a row's effect is already in its config, and adding one must not retrain the others.
Whatever is in doubt counts.
"""

import ast
import functools

_DECLARATIONS = {"Row", "Study", "Search", "Space", "Paper", "Baseline", "leave_one_out", "grid"}


@functools.cache
def essence(source: bytes, needed: frozenset[str]) -> str:
    """A module's code, normalised. `needed` are the qualified names that training starts from."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_text(statement)]
    # A closure, lambda or partial can take its values from any statement, so then all count.
    if needed and not any("<" in name for name in needed):
        tree.body = _without_declarations(tree.body, {name.split(".")[0] for name in needed})
    return ast.unparse(tree)


def _without_declarations(body: list[ast.stmt], needed: set[str]) -> list[ast.stmt]:
    reads = {statement: _names(statement) for statement in body}
    binds = {statement: _bound(statement) for statement in body}
    ours = [s for s in body if isinstance(s, ast.ImportFrom) and s.module == "tqa_lib"]
    markers = {a.asname or a.name for s in ours for a in s.names if a.name in _DECLARATIONS}

    training: set[ast.stmt] = set()
    while reached := {s for s in body if s not in training and binds[s] & needed}:
        training |= reached
        needed = needed.union(*(reads[s] for s in reached))

    def only_declares(statement: ast.stmt) -> bool:
        if statement in training or _changes_something(statement, needed):
            return False
        if reads[statement] & markers or _calls_declaration(statement):
            return True
        users = [s for s in body if s is not statement and reads[s] & binds[statement]]
        plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.FunctionDef)
        return plain and bool(users) and dropped.issuperset(users)

    dropped: set[ast.stmt] = set(ours)
    while found := {s for s in body if s not in dropped and only_declares(s)}:
        dropped |= found
        markers = markers.union(*(binds[s] for s in found))
    return [statement for statement in body if statement not in dropped]


def _changes_something(statement: ast.stmt, needed: set[str]) -> bool:
    """Whether it assigns into an object, or calls a method of one that training reads."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            return True
        call = node.value if isinstance(node, ast.Expr) else None
        if isinstance(call, ast.Call) and _names(call.func) & needed:
            return True
    return False


def _calls_declaration(statement: ast.stmt) -> bool:
    """Whether it has something like `tqa_lib.Row(...)`."""
    return any(
        isinstance(node, ast.Attribute) and ast.unparse(node.value) == "tqa_lib"
        for node in ast.walk(statement)
        if getattr(node, "attr", None) in _DECLARATIONS
    )


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        declared = (node.names for node in ast.walk(statement) if isinstance(node, ast.Global))
        return {statement.name}.union(*declared)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in statement.names}
    names = _names(statement, ast.Store)
    for node in ast.walk(statement):
        if isinstance(node, ast.comprehension):
            names -= _names(node.target, ast.Store)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
    return names


def _names(node: ast.AST, use: type[ast.expr_context] = ast.Load) -> set[str]:
    """The names that a node reads, or stores, leaving out a function's own variables."""
    names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}
    if isinstance(node, ast.FunctionDef) and use is ast.Load:
        assigned = (s for s in node.body if isinstance(s, ast.Assign | ast.AnnAssign))
        own = {argument.arg for argument in node.args.args}.union(*map(_bound, assigned))
        return (names - (own - _bound(node))) | _names(node.args)
    return names


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
