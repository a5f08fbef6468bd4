"""From `Study(across=...)` and `--across` to the parts of a table, one for each value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.rows import models_of
from tqa_lib.engine.plan.settings.configs import Typed, changed, checked
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.plan.settings.text import read
from tqa_lib.spec.json_values import json_value
from tqa_lib.spec.settings import flatten, walk
from tqa_lib.spec.study import Study

DATA = "data"
"""Unless a model has a setting of this name, its values stand for `--data`."""


@dataclass(frozen=True)
class Part:
    """One value of the setting, which becomes a group of the table's columns."""

    setting: str
    label: str
    given: str | int
    """As it was typed, or its position among the study's own values, which are never pickled."""
    is_data: bool = False

    def value(self, study: Study) -> Any:
        if isinstance(self.given, str):
            return Typed(self.given)
        return list(study.across[self.setting])[self.given]

    def over(self, overrides: Overrides, study: Study) -> Overrides:
        """The overrides of this part's rows."""
        if self.is_data:
            return overrides
        return replace(overrides, fixed={**overrides.fixed, self.setting: self.value(study)})


def parse(flags: Sequence[str]) -> tuple[str, list[str]]:
    """The setting and the values of `--across`."""
    if len(flags) > 1:
        raise InputError("a table goes across one setting; give --across once")
    setting, _, text = flags[0].partition("=")
    try:
        values = read(text, list[str])
    except ValueError as error:
        raise InputError(f"--across {flags[0]}: {error}") from error
    if not setting.strip() or not values:
        raise InputError(f"--across takes KEY=a,b, not {flags[0]!r}")
    return setting.strip(), values


def table_parts(
    study: Study, flags: Sequence[str], overrides: Overrides, data: str | None
) -> list[Part]:
    """Empty if the table goes across nothing. `--set` or `--data` narrows the study's to one."""
    if not flags and not study.across:
        return []
    setting, typed = parse(flags) if flags else (_declared_setting(study.across), [])
    known = {name for model in models_of(study) for name, _, _ in walk(checked(model.config))}
    is_data = setting == DATA and DATA not in known
    if (fixed := data if is_data else overrides.fixed.get(setting)) is not None:
        if typed:
            raise InputError(f"--across and {'--data' if is_data else '--set'} both give {setting}")
        typed = [fixed]
    declared = list(study.across.get(setting, ()))
    own = [Part(setting, _label(value, is_data), at, is_data) for at, value in enumerate(declared)]
    given = (Part(setting, _label(text, is_data), str(text), is_data) for text in typed)
    # A typed value that the study has keeps the study's label, and so its published figures.
    parts = [next((e for e in own if _same(e, part, study)), part) for part in given] or own
    if len({part.label for part in parts}) < len(parts):
        labels = ", ".join(part.label for part in parts)
        raise InputError(f"the values of {setting} need different names, but they are: {labels}")
    for row in study.rows:
        if setting in row.changes:
            raise InputError(f"row {row.key!r} changes {setting}, which the table goes across")
    return parts


def _declared_setting(across: Mapping[str, Sequence[Any]]) -> str:
    if isinstance(across, Mapping) and len(across) == 1:
        ((setting, values),) = across.items()
        if hasattr(values, "__len__") and len(values) and not isinstance(values, str | set):
            return setting
    raise InputError('across takes one setting and a list of values, as in {"dataset": ["a", "b"]}')


def _label(value: Any, is_data: bool) -> str:
    if isinstance(value, PurePath) or is_data or (isinstance(value, str) and value[:1] == "/"):
        return PurePath(value).name or str(value)
    return value.__name__ if hasattr(value, "__name__") else str(json_value(value))


def _same(own: Part, other: Part, study: Study) -> bool:
    if own.is_data:
        return str(own.value(study)) == str(other.value(study))
    if own.label == other.label or own.setting not in flatten(study.model.config):
        return own.label == other.label and "/" not in str(other.given)
    ours, theirs = (
        flatten(changed(study.model.config, {own.setting: each.value(study)})).get(own.setting)
        for each in (own, other)
    )
    return bool(json_value(ours) == json_value(theirs))
