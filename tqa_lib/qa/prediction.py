"""What a trained question-answering model says about new questions, and why."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tqa_lib.qa.datasets.lessons import Lesson


@dataclass(frozen=True)
class Trained:
    """A finished trial: the folders that it and its stages wrote, and how to use them now."""

    output: Path
    stages: Mapping[str, Path] = field(default_factory=dict)
    device: str = "cpu"
    explain: bool = False
    """Whether predictions should carry their evidence."""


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


@dataclass(frozen=True)
class Prediction:
    """The probability of each choice of one question."""

    question: str
    """The question's id."""
    probabilities: tuple[float, ...]
    evidence: tuple[TextEvidence | GraphEvidence, ...] = ()
    no_match: bool = False
    """The model holds that no choice is right."""


Predictor = Callable[[Any, Trained, Sequence[Lesson]], Iterable[Prediction]]
"""From a config, a finished trial and lessons to a prediction for each question, in order."""
