"""Checking a value against a type and its bounds, with pydantic."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

NOT_A_NUMBER = "Input should be a finite number, or inf"


def validate(value: Any, hint: Any, bounds: Mapping[str, float]) -> Any:
    """The value as that type. Raises ValueError with the reason if it cannot be one."""
    if hint is Any and (not bounds or value is None):
        return value
    try:
        return validator(hint, bounds).validate_python([value])[0]
    except pydantic.ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from error
    except TypeError as error:  # a bound on what is no number
        raise ValueError(str(error)) from error


def validator(hint: Any, bounds: Mapping[str, float]) -> pydantic.TypeAdapter[Any]:
    try:
        # Unions are equal in any order, but convert in their own, so the text is part of the key.
        return _cached_validator(hint, repr(hint), tuple(bounds.items()))
    except TypeError:  # an annotation that cannot be hashed
        return _cached_validator.__wrapped__(hint, "", tuple(bounds.items()))


@functools.cache
def _cached_validator(
    hint: Any, text: str, bounds: tuple[tuple[str, Any], ...]
) -> pydantic.TypeAdapter[Any]:
    bounded: Any = Annotated[hint, pydantic.Field(**dict(bounds))]
    # pydantic takes a config for a list of dataclasses, but not for a dataclass itself.
    rules = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(list[bounded], config=rules)
