"""Settings that a dataclass's `__post_init__` rewrites, and that a change would leave wrong.

An instance does not keep its arguments, so a changed copy is built from the rewritten values.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.settings.copies import private
from tqa_lib.spec.json_values import json_value
from tqa_lib.spec.settings import is_dataclass

_UNKNOWN = object()


def check_derived(config: Any, values: Mapping[str, Any], prefix: str) -> None:
    """Refuse to change `values` if that leaves another field with two possible meanings."""
    if not (values and is_dataclass(config) and hasattr(config, "__post_init__")):
        return
    for field in dataclasses.fields(config):
        key, name = field.name, f"{prefix}{field.name}"
        if not field.init or key in values:
            continue
        old, again = json_value(getattr(config, key)), _built(config, {}, key)
        # What differs each time, such as a time stamp, is meant to.
        if again not in (old, _UNKNOWN) and again == _built(config, {}, key):
            raise InputError(
                f"__post_init__ changes {name} each time it runs, from {old!r} to {again!r}."
                " Keep what it computes in a property, or in another field with init=False"
            )
        if field.default is dataclasses.MISSING or json_value(field.default) == old:
            continue
        unset = {key: field.default}
        if _built(config, unset, key) != old:  # the script gave it
            continue
        kept, anew = _built(config, values, key), _built(config, {**values, **unset}, key)
        if kept != anew and _UNKNOWN not in (kept, anew):
            raise InputError(
                f"{name} is {old!r}, but __post_init__ would make it {anew!r} after this change."
                f" Set {name} too: to {field.default!r} to derive it again, or to the value to keep"
            )


def _built(config: Any, values: Mapping[str, Any], key: str) -> Any:
    """One field of a changed copy, in a form that can be compared."""
    try:
        return json_value(getattr(dataclasses.replace(private(config), **private(values)), key))
    except Exception:  # `__post_init__` is the user's code
        return _UNKNOWN
