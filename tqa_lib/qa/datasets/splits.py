"""A split as it was read: its lessons, and the questions that could not be used."""

from collections.abc import Mapping
from dataclasses import dataclass

from tqa_lib.qa.datasets.lessons import Lesson

MAX_CHOICES = 7


@dataclass(frozen=True)
class Skipped:
    """A question that was left out."""

    question: str
    reason: str


@dataclass(frozen=True)
class Split:
    """Everything in one split's files."""

    lessons: tuple[Lesson, ...]
    skipped: tuple[Skipped, ...] = ()


class Unusable(Exception):
    """Why one question must be skipped. The rest of its file is still read."""


def choose(
    question: str, choices: Mapping[str, str], key: str
) -> tuple[tuple[str, ...], int | None]:
    """A question's choices without the empty ones, and the index of the one that `key` names.

    >>> choose("Ice is", {"a": "hot", "b": "", "d": "cold"}, "D.")
    (('hot', 'cold'), 1)
    """
    offered = {_letter(letter): choice for letter, choice in choices.items() if choice}
    if not question:
        raise Unusable("the question has no text")
    if len(offered) < sum(map(bool, choices.values())) or any("#" in name for name in offered):
        raise Unusable("two choices have the same letter")
    if len(offered) < 2:
        raise Unusable("fewer than 2 choices")
    if len(offered) > MAX_CHOICES:
        raise Unusable(f"more than {MAX_CHOICES} choices")
    return tuple(offered.values()), _index(key, offered) if key else None


def _index(key: str, offered: Mapping[str, str]) -> int:
    if _letter(key) in offered:
        return list(offered).index(_letter(key))
    # A key may spell its choice out ("false"). A lone letter never does: choices can be letters.
    spelled = [i for i, choice in enumerate(offered.values()) if choice.lower() == key.lower()]
    if len(spelled) == 1 and len(_letter(key)) > 1:
        return spelled[0]
    raise Unusable("the answer is not among the choices")


def _letter(key: str) -> str:
    return key.strip("(). ").lower()
