"""A hash of a config's settings. Stored studies are found by it, so its values must not change."""

import inspect
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from pydantic_core import to_jsonable_python

from tqa_lib.identity.hashing import digest
from tqa_lib.spec.json_values import json_value
from tqa_lib.spec.settings import flatten

_DEEPEST = 30


def config_digest(config: Any) -> str:
    """In it a file counts by its content, and a folder by its path. A job's key is stricter."""
    return digest({name: _hashable(value) for name, value in flatten(config).items()})


def _hashable(value: Any) -> Any:
    """As JSON holds it, but paths stay paths, and sets have the same order in every process."""
    if isinstance(value, tuple | list):
        return list(map(_hashable, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_hashable, value), key=digest)
    if isinstance(value, Path):
        return value if value.is_file() else str(value)
    with suppress(ValueError, TypeError, RecursionError):
        return to_jsonable_python(_steady(value))
    return _state(value, ())


def _steady(value: Any) -> Any:
    """pydantic would use up an iterator, and list a set of text in this process's order."""
    if isinstance(value, dict):
        return {key: _steady(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_steady, value))
    if isinstance(value, Set) and not all(isinstance(each, int | float) for each in value):
        return json_value(value)
    if isinstance(value, Iterator):
        raise TypeError("an iterator has no value")
    return value


def _state(value: Any, parents: tuple[int, ...]) -> Any:
    """What tells apart two values that are described alike, such as two lambdas."""
    if id(value) in parents or len(parents) > _DEEPEST:
        return "..."

    def inner(part: Any) -> Any:
        return _state(part, (*parents, id(value)))

    if isinstance(value, dict):
        return [[inner(key), inner(each)] for key, each in value.items()]
    if isinstance(value, tuple | list):
        return list(map(inner, value))
    if isinstance(value, Set):
        return sorted(map(inner, value), key=digest)
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, inner(value.co_consts)]
    described = json_value(value)
    if value is None or isinstance(value, int | float | str | bytes | type | Iterator):
        return described
    if hasattr(type(value), "tolist"):
        return described
    with suppress(Exception):  # an object's own methods may raise anything
        if inspect.isfunction(value):
            if "<" not in value.__qualname__:
                return described
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            own = [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
            return [described, inner(own)]
        return [described, inner(value.__reduce_ex__(4)[:3])]
    return described
