"""From a search's spaces and one Optuna trial to the model and config that the trial runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import optuna

from tqa_lib.base.errors import InputError, unknown
from tqa_lib.engine.plan.rows import pick
from tqa_lib.engine.plan.settings.configs import changed
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model
from tqa_lib.spec.search import Search, Space
from tqa_lib.spec.settings import flatten

T = TypeVar("T")


@dataclass(frozen=True)
class Point:
    model: Model
    changes: dict[str, Any]
    """The searched settings."""
    config: Any


def named_spaces(search: Search, models: Sequence[str] | None) -> list[Space]:
    """The spaces that `--models` names, or all."""
    spaces = {space.model.name: space for space in search.spaces}
    if len({space.model.metric for space in search.spaces}) != 1:
        raise InputError("a search needs at least one space, and its models must share a metric")
    return [spaces[name] for name in (pick("model", models, list(spaces)) if models else spaces)]


def fitting_spaces(spaces: Sequence[Space], data: Data) -> list[Space]:
    """The spaces whose models can be trained on the data."""
    if fitting := [space for space in spaces if data.family in (space.families or [data.family])]:
        return fitting
    names = " or ".join(space.model.name for space in spaces)
    raise InputError(f"{names} cannot be searched on {data.name}")


def sample(trial: optuna.Trial, spaces: Sequence[Space], overrides: Overrides) -> Point:
    """Draw a trial's settings. For a trial that already has them, they come back the same."""
    by_name = {space.model.name: space for space in spaces}
    space = by_name[trial.suggest_categorical("model", list(by_name))]
    start, defaults = overrides.start(space.model), space.model.config
    suggest = _Suggest(
        trial, space.model.name, flatten(overrides.finish(start, defaults)), overrides
    )
    try:
        space.choose(suggest)
    except ValueError as error:
        raise InputError(f"the space of {space.model.name}: {error}") from error
    config = overrides.finish(changed(start, suggest.changes, defaults), defaults)
    return Point(space.model, suggest.changes, config)


class _Suggest:
    def __init__(
        self, trial: optuna.Trial, model: str, settings: dict[str, Any], overrides: Overrides
    ) -> None:
        self._trial, self._model, self._settings = trial, model, settings
        self._fixed = overrides.fixed
        self.changes: dict[str, Any] = {}

    def choice(self, name: str, values: Sequence[T]) -> T:
        return cast(T, self._draw(name, self._trial.suggest_categorical, list(values)))

    def uniform(self, name: str, low: float, high: float, *, log: bool = False) -> float:
        return cast(float, self._draw(name, self._trial.suggest_float, low, high, log=log))

    def _draw(self, name: str, suggest: Any, *bounds: Any, **options: Any) -> Any:
        if name not in self._settings:
            raise unknown(f"setting in the space of {self._model}:", name, self._settings)
        if name in self._fixed:
            return self._settings[name]
        self.changes[name] = suggest(f"{self._model}.{name}", *bounds, **options)
        return self.changes[name]
