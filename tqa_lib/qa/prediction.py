"""What a trained question-answering model says about new questions, and why."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TextEvidence:
    """Text that the model read or wrote."""

    title: str
    text: str
    span: tuple[int, int] | None = None
    """The characters to highlight, end excluded."""
    choice: int | None = None
    """The choice that this was read for; None when it serves them all."""


@dataclass(frozen=True)
class Node:
    """A word in a graph that the model read."""

    word: str
    anchor: Literal["question", "answer", "both"] | None = None
    question_attention: float = 0.0
    answer_attention: float = 0.0


@dataclass(frozen=True)
class GraphEvidence:
    """A graph that the model read."""

    title: str
    nodes: tuple[Node, ...]
    edges: tuple[tuple[int, int], ...]
    choice: int | None = None
    note: str = ""
    """What a reader needs to be told about it."""


@dataclass(frozen=True)
class Prediction:
    """The probability of each choice of one question."""

    question: str
    """The question's id."""
    probabilities: tuple[float, ...]
    evidence: tuple[TextEvidence | GraphEvidence, ...] = ()
    no_match: bool = False
    """The model holds that no choice is right."""
