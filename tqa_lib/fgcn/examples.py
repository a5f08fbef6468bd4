"""Prepared questions as arrays. Each distinct word, text and graph is stored once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tqa_lib.qa.datasets.lessons import Kind, Question
from tqa_lib.qa.datasets.scoring import Asked
from tqa_lib.training.arrays import Ragged, load_arrays, save_arrays

READING = np.dtype(
    [
        (name, np.int32)
        for name in ("question", "answer", "context", "teaching", "diagram", "paragraph")
    ]
)
"""One choice read against one paragraph: two texts, three graphs, and the paragraph's number."""

EMPTY = 0
"""The graph without nodes."""

IN_PARAGRAPH, IN_TEACHING = 1, 2
"""The bits that say in which context a word occurs."""


@dataclass(frozen=True)
class Examples:
    """The training questions and then the scored ones."""

    words: list[str]
    vectors: np.ndarray
    vectors_from: str
    spellings: Ragged
    """By word: its UTF-8 bytes."""

    texts: Ragged
    """By question or choice, as flagged for some contexts: (word, occurrence bits) pairs."""
    nodes: Ragged
    """By graph: its words."""
    edges: Ragged
    """By graph: pairs of places among its words, each edge once."""
    readings: Ragged
    """By choice: a `READING` for each of its best paragraphs, the best first."""

    choices: Ragged
    """By question: its choices' numbers."""
    answers: np.ndarray
    """By question: the right choice's place, or -1."""
    ids: list[str]
    kinds: list[Kind]
    lessons: list[str]
    train_count: int

    @property
    def train(self) -> np.ndarray:
        """The numbers of the training questions."""
        return np.arange(self.train_count)

    @property
    def scored(self) -> np.ndarray:
        """The numbers of the scored questions."""
        return np.arange(self.train_count, len(self.ids))

    def posed(self, questions: np.ndarray) -> Ragged:
        """By question: each choice's reading against its best paragraph."""
        choices = self.choices.take(questions)
        return Ragged(self.readings.values[self.readings.offsets[choices.values]], choices.offsets)

    def asked(self, questions: np.ndarray) -> list[Asked]:
        """The questions as scoring needs them, which is without their text."""
        blanks = [("",) * count for count in self.choices.lengths]
        return [
            (self.lessons[i], Question(self.ids[i], "", blanks[i], self.answers[i], self.kinds[i]))
            for i in questions
        ]

    def save(self, folder: Path) -> None:
        """Write the arrays into a folder."""
        save_arrays(folder, vars(self))

    @classmethod
    def load(cls, folder: Path | None) -> Self:
        """Map the arrays into memory."""
        if folder is None:
            raise ValueError("the trial has no data: give it the folder that FGCN.prepare returns")
        return cls(**load_arrays(folder))
