"""A config is a frozen dataclass, nested as deep as it likes, whose fields all have defaults.

Two field types mean something to the engine. A `Path` counts in a trial's identity by its
content, and a `Precision` of "auto" is resolved for the hardware before the identity is taken.
"""

import dataclasses
from typing import Any, Literal, TypeVar

T = TypeVar("T")

Precision = Literal["auto", "float32", "bfloat16"]
"""The type of a config field whose "auto" the engine resolves for the hardware."""


def setting(default: T, **bounds: float) -> T:
    """A config field with bounds (`gt`, `ge`, `lt`, `le`), checked before anything runs.

    >>> @dataclasses.dataclass(frozen=True)
    ... class Config:
    ...     dropout: float = setting(0.5, ge=0, lt=1)
    >>> Config().dropout
    0.5
    """
    return dataclasses.field(default=default, metadata=bounds)


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """Every setting of a config by its dotted name, such as `train.lr`."""
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if dataclasses.is_dataclass(value):
            flat |= flatten(value, f"{prefix}{field.name}.")
        else:
            flat[prefix + field.name] = value
    return flat
