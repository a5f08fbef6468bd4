"""A config is a dataclass, a dict, a namespace or an OmegaConf object, nested as deep as it likes.

Two types of setting mean something to the engine. A `Path` counts in a trial's identity by its
content, and a `Precision` of "auto" is resolved for the hardware before the identity is taken.
"""

import dataclasses
import sys
from argparse import Namespace
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Literal, TypeVar

from tqa_lib.base.errors import InputError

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
    """Every setting of a config by its dotted name, such as `train.lr`.

    >>> flatten({"train": {"lr": 0.1}, "class_weights": {0: 1, 1: 5}})
    {'train.lr': 0.1, 'class_weights': {0: 1, 1: 5}}
    """
    flat: dict[str, Any] = {}
    for name, value, group in walk(config, prefix):
        if group:
            continue
        if name in flat:
            raise InputError(f"two settings have the dotted name {name!r}; rename one")
        flat[name] = value
    return flat


def walk(config: Any, prefix: str = "") -> Iterator[tuple[str, Any, bool]]:
    """The dotted name and value of every setting and group of settings, and which is a group."""
    for key, value in members(config).items():
        group = is_group(value, config)
        yield f"{prefix}{key}", value, group
        if group:
            yield from walk(value, f"{prefix}{key}.")


def is_config(value: Any) -> bool:
    kinds = dict | Namespace | SimpleNamespace
    return isinstance(value, kinds) or is_dataclass(value) or is_omegaconf(value)


def is_dataclass(value: Any) -> bool:
    """An instance of one. The class itself is a value like any other."""
    return dataclasses.is_dataclass(type(value))


def is_omegaconf(value: Any) -> bool:
    omegaconf = sys.modules.get("omegaconf")  # whoever has such a config has imported it
    return omegaconf is not None and isinstance(value, omegaconf.DictConfig)


def is_group(value: Any, parent: Any) -> bool:
    """Whether a member of `parent` holds settings, or is itself one."""
    if isinstance(value, dict) and not is_dataclass(value):
        named = bool(value) and all(isinstance(key, str) for key in value)
        return named and not is_dataclass(parent) and not is_omegaconf(parent)
    return is_config(value)


def members(config: Any) -> dict[Any, Any]:
    """The settings and groups that lie directly in a config, in its order."""
    if is_dataclass(config):
        names = (field.name for field in dataclasses.fields(config))
        return {name: getattr(config, name) for name in names if hasattr(config, name)}
    if is_omegaconf(config):
        return {key: _omegaconf_member(config, key) for key in config}
    if not is_config(config):
        raise InputError(
            "a config is an instance of a dataclass, a dict, a Namespace or an OmegaConf"
            f" DictConfig, not {config!r}"
        )
    return dict(config if isinstance(config, dict) else vars(config))


def _omegaconf_member(config: Any, key: Any) -> Any:
    """A group as it is, and a setting as the plain value that it resolves to."""
    omegaconf = sys.modules["omegaconf"]
    api = omegaconf.OmegaConf
    try:
        value = config[key]
        # An interpolated group belongs to another name: changing it here would change that too.
        own = is_omegaconf(value) and not api.is_interpolation(config, key)
        if own and value and all(isinstance(name, str) for name in value):
            return value
        return api.to_container(value, resolve=True) if api.is_config(value) else value
    except omegaconf.errors.OmegaConfBaseException:  # "???", or what a row has yet to fill in
        return api.to_container(config)[key]
