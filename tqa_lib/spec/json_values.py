"""Any Python value as one that JSON can hold, the same in every process."""

import dataclasses
import datetime
import functools
import inspect
import json
import math
import re
from argparse import Namespace
from collections import deque
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

_DEEPEST = 50  # JSON parsers refuse deep nesting; pydantic's stops at 200 levels
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def json_value(value: Any, *, keep_non_finite: bool = False) -> Any:
    """Never fails: what JSON has no form for is described in text.

    >>> json_value({1: (math.inf, {"b", "a"}), "act": math.tanh})
    {'1': ['inf', ['a', 'b']], 'act': 'math.tanh'}
    """
    return _convert(value, keep_non_finite, ())


def encodable(text: str) -> str:
    """Text that UTF-8 can hold. A file name that is not UTF-8 has lone surrogates in Python."""
    return str.encode(text, errors="backslashreplace").decode()


def qualified_name(code: Any) -> str:
    """A function's or a class's name, with its module's."""
    module = getattr(code, "__module__", None)
    module = "__main__" if module == "__mp_main__" else module
    name = getattr(code, "__qualname__", code.__name__)
    if inspect.isbuiltin(code) and module:
        name = code.__name__  # torch.relu's qualified name goes through a hidden class
    return f"{module}.{name}" if module else str(name)


def _convert(value: Any, keep: bool, parents: tuple[int, ...]) -> Any:
    kind = type(value)
    if value is None or kind is bool or (kind is str and value.isascii()):
        return value
    if kind in (int, float) and abs(value) < 1e300:  # most of a trial's predictions end here
        return value
    if id(value) in parents or len(parents) > _DEEPEST:
        return "..."
    try:
        return _by_type(value, keep, (*parents, id(value)))
    except Exception:  # an object's own methods may raise anything
        return f"<{qualified_name(type(value))}>"


def _by_type(value: Any, keep: bool, parents: tuple[int, ...]) -> Any:
    def inner(part: Any) -> Any:
        return _convert(part, keep, parents)

    def text(part: Any) -> str:
        converted = inner(part)
        return converted if isinstance(converted, str) else json.dumps(converted)

    def call(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str:
        parts = [*map(text, arguments), *(f"{k}={text(v)}" for k, v in keywords.items())]
        return encodable(f"{name}({', '.join(parts)})")

    if type(value) in (list, tuple):
        return list(map(inner, value))
    if isinstance(value, Enum):
        return inner(value.value)
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, int):
        return int(value) if value.bit_length() < 10_000 else hex(value)  # parsers limit digits
    if isinstance(value, float):
        return float(value) if keep or math.isfinite(value) else str(float(value))
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, PurePath | Decimal | UUID):
        return encodable(str(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {text(key): inner(each) for key, each in value.items()}
    if isinstance(value, Set):
        items = list(map(inner, value))
        numbers = all(isinstance(item, int | float) for item in items)
        return sorted(items) if numbers else sorted(items, key=json.dumps)
    if isinstance(value, Sequence | deque):
        return list(map(inner, value))
    if isinstance(value, functools.partial):
        return call(text(value.func), value.args, value.keywords)
    if isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
        return qualified_name(value)
    if inspect.ismodule(value):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return {f.name: inner(getattr(value, f.name, None)) for f in dataclasses.fields(value)}
    if isinstance(value, Namespace | SimpleNamespace):
        return inner(vars(value))
    # Tensors, arrays and NumPy's scalars; pydantic's models. A long double lists as itself.
    for method in ("tolist", "model_dump"):
        if hasattr(value, method) and type(found := getattr(value, method)()) is not type(value):
            return inner(found)
    state = getattr(value, "__dict__", {})
    public = {name: each for name, each in state.items() if not name.startswith("_")}
    # A repr would list a set in this process's order.
    if type(value).__repr__ is object.__repr__ or any(isinstance(v, Set) for v in public.values()):
        return call(qualified_name(type(value)), (), public)
    return encodable(_ADDRESS.sub("", repr(value)))
