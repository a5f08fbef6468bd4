"""From `Study(folds=...)` and `--folds` to the folds of a table, each with a plan of its own."""

from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.spec.data import MOST_FOLDS
from tqa_lib.spec.program import FOLD, Program
from tqa_lib.spec.study import Study


class Fold(NamedTuple):
    number: int | None
    of: int | None

    def over(self, overrides: Overrides, study: Study) -> Overrides:
        """For an outside program, the fold is one more placeholder."""
        if self.number is None or not isinstance(study.model.train, Program):
            return overrides
        return replace(overrides, fixed={**overrides.fixed, FOLD: self.number})


NO_FOLD = Fold(None, None)


def folds_of(study: Study, given: int | None) -> list[Fold]:
    if (count := given or study.folds) is None:
        return [NO_FOLD]
    if not isinstance(count, Integral) or not 2 <= count <= MOST_FOLDS:
        raise InputError(f"folds must be a whole number from 2 to {MOST_FOLDS}, not {count!r}")
    return [Fold(number, int(count)) for number in range(count)]
