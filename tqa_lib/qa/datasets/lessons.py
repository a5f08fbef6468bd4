"""The one shape that every data set is read into. A RACE passage is a one-paragraph lesson."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["text_tf", "text_mc", "diagram", "middle", "high"]


@dataclass(frozen=True, slots=True)
class TextBox:
    """A label written in a diagram."""

    text: str
    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom in pixels."""


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image on disk, or the `member` of the zip archive at `path`."""

    path: Path
    member: str | None = None


@dataclass(frozen=True, slots=True)
class Diagram:
    """A teaching diagram or a question's diagram."""

    name: str
    """The image's file name, such as "erosion_6843.png"."""
    labels: tuple[TextBox, ...] = ()
    description: str = ""
    image: ImageFile | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Question:
    """A question with two to seven choices."""

    id: str
    text: str
    choices: tuple[str, ...]
    answer: int | None
    """The index of the right choice; None where the data has no key."""
    kind: Kind
    diagram: Diagram | None = None


@dataclass(frozen=True, slots=True)
class Lesson:
    """Paragraphs, teaching diagrams, and the questions asked about them."""

    id: str
    name: str
    paragraphs: tuple[str, ...]
    questions: tuple[Question, ...]
    diagrams: tuple[Diagram, ...] = ()
    summaries: tuple[str, ...] = ()
    """Its introduction, its summary and the definitions of its vocabulary, where it has them."""


@dataclass(frozen=True)
class Task:
    """The lessons of one experiment. Every question in them has its answer."""

    train: tuple[Lesson, ...]
    scored: tuple[Lesson, ...]
    """The reported split or, in a search, the held-out lessons. Its key may only score."""
    dev: tuple[Lesson, ...] = ()
    """Lessons to choose on, where the data set has them. In a search on RACE, `scored` too."""
