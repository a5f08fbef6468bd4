"""Copies of a config of any kind, which keep its type and leave the original alone."""

import copy
import dataclasses
import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.spec.settings import is_config, is_dataclass, is_omegaconf, members


def private(value: Any) -> Any:
    """A deep copy. What cannot be copied, or is known by its identity, stays itself."""
    if is_omegaconf(value):
        return copy.deepcopy(value)
    if is_config(value):
        return _with(value, {key: private(each) for key, each in members(value).items()})
    if type(value) in (list, tuple):
        return type(value)(map(private, value))
    if type(value) is object or inspect.isroutine(value):
        return value
    try:
        return copy.deepcopy(value)
    except Exception:  # a module, a lock or an open file; each refuses in its own way
        return value


def replaced(config: Any, values: Mapping[Any, Any]) -> Any:
    """`config` with new values for some of its direct members; itself if there are none."""
    if not values:
        return config
    if is_omegaconf(config):
        return _omegaconf_with(config, values)
    if not is_dataclass(config):
        return _with(config, values)
    try:
        new = dataclasses.replace(config, **values)
    except (ValueError, AssertionError) as error:
        raise InputError(f"these settings do not go together: {error}") from error
    # What the script set on the instance afterwards stays, unless __post_init__ derives it anew.
    derives = hasattr(config, "__post_init__")
    unset = {field.name for field in dataclasses.fields(config) if not (field.init or derives)}
    for name, value in getattr(config, "__dict__", {}).items():
        cached = isinstance(getattr(type(config), name, None), functools.cached_property)
        if name in unset or not (name in vars(new) or cached):
            object.__setattr__(new, name, value)
    return new


def _with(config: Any, values: Mapping[Any, Any]) -> Any:
    """A shallow copy with other members, made without running a dataclass's `__post_init__`."""
    if is_dataclass(config) or not isinstance(config, dict):
        new = copy.copy(config)
        for name, value in values.items():
            object.__setattr__(new, name, value)
        return new
    new = copy.copy(config)
    if getattr(config, "__dict__", None) is config:  # the usual way to read keys as attributes
        new.__dict__ = new
    for key, value in values.items():
        new[key] = value
    return new


def _omegaconf_with(config: Any, values: Mapping[Any, Any]) -> Any:
    omegaconf = sys.modules["omegaconf"]
    new = copy.deepcopy(config)
    for key, value in values.items():
        try:
            with omegaconf.read_write(new):
                new[key] = value
        except omegaconf.errors.OmegaConfBaseException as error:
            raise InputError(f"{key} cannot be {value!r}: {str(error).splitlines()[0]}") from error
    return new
