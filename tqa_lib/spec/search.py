"""A search: the models to choose among, and each one's space of settings."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Protocol, TypeVar

from tqa_lib.spec.model import Model
from tqa_lib.spec.study import OpenData

T = TypeVar("T")


class Suggest(Protocol):
    """Each call searches one setting, by its dotted name, and returns this trial's value.

    A setting fixed by `--set` is not searched, and the call returns the fixed value.
    """

    def choice(self, name: str, values: Sequence[T]) -> T:
        """One of some numbers, strings, booleans or None."""

    def uniform(self, name: str, low: float, high: float, *, log: bool = False) -> float:
        """A number between two bounds."""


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
        grace: No trial is pruned before it has trained this many epochs.
        seeds: Fresh seeds on which the best config is confirmed against the defaults.
    """

    name: str
    spaces: Sequence[Space]
    _: KW_ONLY
    trials: int = 30
    grace: int = 1
    seeds: int = 3
    data: OpenData | None = None
