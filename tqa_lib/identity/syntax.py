"""The names that a piece of Python's syntax tree reads and binds."""

import ast

Chain = tuple[str, ...]
"""A name and the attributes that are read from it, such as `("args", "gain")`."""

FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


def names_read(node: ast.AST) -> set[Chain]:
    """The names that a node reads from outside itself, each with the attributes read from it."""
    if isinstance(node, ast.Name | ast.Attribute) and (chain := chain_of(node)):
        return {chain} if isinstance(node.ctx, ast.Load) else {chain[:-1]} - {()}
    found = set().union(*map(names_read, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        found |= {(name,) for name in names_bound(node.target)}
    if isinstance(node, (*FUNCTIONS, ast.Lambda)):
        body = node.body if isinstance(node.body, list) else [node.body]
        shared = (n.names for n in ast.walk(node) if isinstance(n, ast.Global))
        own = parameters(node).union(*map(names_bound, body)).difference(*shared)
        outside = [node.args, *getattr(node, "decorator_list", [])]
        return {chain for chain in found if chain[0] not in own}.union(*map(names_read, outside))
    if generators := getattr(node, "generators", None):
        own = set().union(*(names_bound(each.target) for each in generators))
        return {chain for chain in found if chain[0] not in own} | names_read(generators[0].iter)
    return found


def names_bound(node: ast.AST) -> set[str]:
    """The names that a node binds in the scope that it stands in."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return {node.name}
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return set().union(*map(names_bound, ast.iter_child_nodes(node)))


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    return {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}


def chain_of(node: ast.AST) -> Chain:
    if isinstance(node, ast.Attribute):
        return (*start, node.attr) if (start := chain_of(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def root_of(node: ast.AST) -> str:
    """The name that `a.b[0].c()` starts from, or "" if it starts from none."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def calls_in(node: ast.AST) -> list[ast.Call]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Call)]


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
