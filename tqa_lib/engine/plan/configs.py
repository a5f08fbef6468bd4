"""Changing a config's settings by dotted name, with every value checked against its field."""

import dataclasses
import functools
import json
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic_core import PydanticSerializationError, to_jsonable_python

from tqa_lib.base.errors import InputError, unknown
from tqa_lib.identity.hashing import digest
from tqa_lib.spec.settings import Precision, flatten

_BOUNDS = ("gt", "ge", "lt", "le")


class Typed(str):
    """A value as typed on a command line, to be read as whatever its field holds."""


def changed(config: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of `config` with some settings changed."""
    settings = flatten(config)
    for name in changes:
        if name not in settings:
            raise unknown("setting", name, settings)
    return _rebuilt(config, changes, "")


def checked(config: Any) -> Any:
    """A model's default config, once it is known to be one that the engine can work with."""
    if not dataclasses.is_dataclass(config) or isinstance(config, type):
        raise InputError(f"a config is an instance of a frozen dataclass, not {config!r}")
    return changed(config, flatten(config))


def with_precision(config: Any, precision: str) -> Any:
    """`config` with every `Precision` that is "auto" made definite."""
    changes: dict[str, Any] = {}
    kind: type = type(config)
    for name, hint in _hints(kind).items():
        value = getattr(config, name)
        if dataclasses.is_dataclass(value):
            changes[name] = with_precision(value, precision)
        elif hint == Precision and value == "auto":
            changes[name] = precision
    return dataclasses.replace(config, **changes)


def plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON holds them."""
    try:
        return dict(to_jsonable_python(settings))
    except PydanticSerializationError as error:
        raise InputError(f"settings are numbers, text, paths or tuples of them: {error}") from error


def shareable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As `plain`, with files given by name alone, for tables and exports."""
    return plain({k: v.name if isinstance(v, Path) else v for k, v in settings.items()})


def config_digest(config: Any) -> str:
    """A hash of a config's settings, in which files count by their content."""
    return digest({name: _hashable(value) for name, value in flatten(config).items()})


def _hashable(value: Any) -> Any:
    """As `plain`, but paths stay paths, and sets have the same order in every process."""
    if isinstance(value, tuple | list):
        return list(map(_hashable, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_hashable, value), key=digest)
    return value if isinstance(value, Path) else plain({"": value})[""]


def _rebuilt(config: Any, changes: Mapping[str, Any], prefix: str) -> Any:
    values = {}
    for field in dataclasses.fields(config):
        name, value = prefix + field.name, getattr(config, field.name)
        if dataclasses.is_dataclass(value):
            values[field.name] = _rebuilt(value, changes, f"{name}.")
        elif name in changes and field.init:
            values[field.name] = _value(type(config), field, name, changes[name])
    try:
        return dataclasses.replace(config, **values)
    except ValueError as error:
        raise InputError(f"these settings do not go together: {error}") from error


def _value(owner: type, field: dataclasses.Field[Any], name: str, given: Any) -> Any:
    problems = []
    for reading in _readings(given, _hints(owner)[field.name]):
        try:
            value = _validator(owner, field).validate_python(reading)
            return value.expanduser().absolute() if isinstance(value, Path) else value
        except pydantic.ValidationError as error:
            problems.append(error.errors()[0]["msg"])
    hint = _hints(owner)[field.name]
    if typing.get_origin(hint) is Literal:
        raise unknown(f"value of {name}", str(given), map(str, typing.get_args(hint)))
    raise InputError(
        f"{name} cannot be {given!r}: {problems[0]} (it is {field.default!r} by default)"
    )


def _readings(given: Any, hint: Any) -> Iterator[Any]:
    """What a value may mean, the likeliest first."""
    if not isinstance(given, Typed):
        yield given
        return
    text = str(given).strip()
    if type(None) in typing.get_args(hint) and text.lower() in ("none", "null", ""):
        yield None
    if str in typing.get_args(hint):  # in a union with str, "3" is still meant as a number
        with suppress(ValueError):
            yield json.loads(text)
    yield text
    yield text.lower()
    with suppress(ValueError):
        yield json.loads(text.lower())
    yield [part for part in map(str.strip, text.strip("()[]").split(",")) if part]


@functools.cache
def _hints(owner: type) -> dict[str, Any]:
    hints = typing.get_type_hints(owner, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(owner) if field.init}


@functools.cache
def _validator(owner: type, field: dataclasses.Field[Any]) -> pydantic.TypeAdapter[Any]:
    bounds = {key: value for key, value in field.metadata.items() if key in _BOUNDS}
    bounded: Any = Annotated[_hints(owner)[field.name], pydantic.Field(**bounds)]
    rules = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(bounded, config=rules)
