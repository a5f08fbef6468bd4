"""A search: the models to choose among, and each one's space of settings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Protocol, TypeVar

from tqa_lib.spec.model import Model
from tqa_lib.spec.study import OpenData

T = TypeVar("T")


class Suggest(Protocol):
    """Each call searches one setting, by its dotted name, and returns this trial's value.

    A setting fixed by `--set` is not searched, and the call returns the fixed value.
    """

    def choice(self, name: str, values: Iterable[T]) -> T:
        """One of any values that the setting takes, such as tuples, enum members or functions."""

    def uniform(
        self, name: str, low: float, high: float, *, log: bool = False, step: float | None = None
    ) -> float:
        """A number between two bounds. With `step`, one of `low`, `low + step` and so on."""

    def integer(self, name: str, low: int, high: int, *, log: bool = False, step: int = 1) -> int:
        """A whole number from `low` to `high`, both included."""


@dataclass(frozen=True)
class Space:
    """What to search in one model. Plain `if`s in `choose` make the space conditional.

    `families` limits the model to data whose `family` is one of these.
    """

    model: Model
    choose: Callable[[Suggest], None]
    _: KW_ONLY
    families: Sequence[str] = ()


@dataclass(frozen=True)
class Search:
    """A search over one or more models. Pass it to `main` to make a script of it.

    Args:
        trials: The total of trials unless `--trials` says otherwise.
        repeats: A config is scored by its mean over this many seeds, unless `--repeats` says
            otherwise. With more than one, no trial is pruned.
        grace: No trial is pruned before it has trained this many epochs.
        seeds: Fresh seeds on which the best config is confirmed against the defaults.
    """

    name: str
    spaces: Sequence[Space]
    _: KW_ONLY
    trials: int = 30
    repeats: int = 1
    grace: int = 1
    seeds: int = 3
    data: OpenData | None = None
