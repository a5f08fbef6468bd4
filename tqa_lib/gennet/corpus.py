"""Prepared questions as arrays, and which of them each network trains on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tqa_lib.qa.datasets.lessons import Kind, Question
from tqa_lib.qa.datasets.scoring import Asked
from tqa_lib.training.arrays import Ragged, load_arrays, save_arrays

_WATCHED = 1000


@dataclass(frozen=True)
class Corpus:
    """Texts as word numbers. A "row" is a question's place in the per-question arrays."""

    words: list[str]
    vocabulary: int
    """The words before this number were trained on. The others have only pretrained vectors."""
    vectors: np.ndarray
    spellings: Ragged
    passages: Ragged
    """Each distinct passage, once."""
    options: Ragged

    # One entry per question.
    passage_of: np.ndarray
    questions: Ragged
    options_of: Ragged
    key: np.ndarray
    """The right option's place among the question's own, or -1."""
    gold_spans: np.ndarray
    """The first and last token of the best span. Only `train` and `dev` have them."""
    gold_rouge: np.ndarray
    ids: list[str]
    kinds: list[Kind]
    lessons: list[str]

    # Rows. The lessons of `train` and `dev` are in a shuffled order.
    train: np.ndarray
    dev: np.ndarray
    scored: np.ndarray

    @classmethod
    def load(cls, folder: Path | None) -> Self:
        """What `save` wrote."""
        if folder is None:
            raise ValueError("GenNet needs `trial.data`: the folder that its `prepare` returned")
        return cls(**load_arrays(folder))

    def save(self, folder: Path) -> None:
        """Write the arrays so that they can be memory-mapped."""
        save_arrays(folder, vars(self))

    @property
    def watched(self) -> np.ndarray:
        """The dev questions on which the generator is checked each epoch, which is costly."""
        return self.dev[:_WATCHED]

    def divide(self, generator_share: float) -> tuple[np.ndarray, np.ndarray]:
        """The generator's training rows and the selector's, which have no lesson in common.

        The generator memorises its own answers, and a selector trained on those would learn to
        trust it far more than it deserves on new passages.
        """
        lessons = self.lesson_numbers(self.train)
        count = lessons[-1] + 1
        first = lessons < np.clip(round(generator_share * count), 1, count - 1)
        return self.train[first], self.train[~first]

    def lesson_numbers(self, rows: np.ndarray) -> np.ndarray:
        """The rows' lessons, numbered in order of appearance."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(self.lessons[row], len(numbers)) for row in rows])

    def asked(self, rows: np.ndarray) -> list[Asked]:
        """The questions as scoring needs them, which is without their text."""
        blanks = [("",) * count for count in self.options_of.lengths]
        return [
            (self.lessons[i], Question(self.ids[i], "", blanks[i], self.key[i], self.kinds[i]))
            for i in rows
        ]

    def answers(self, rows: np.ndarray) -> Ragged:
        """The right options."""
        return self.options.take(self.options_of.offsets[rows] + self.key[rows])

    def span_words(self, rows: np.ndarray, spans: np.ndarray) -> Ragged:
        """The words from each row's first to its last token."""
        marked = zip(self.passage_of[rows], spans, strict=True)
        return Ragged.of([self.passages[p][a : b + 1].tolist() for p, (a, b) in marked])

    def text(self, words: np.ndarray) -> str:
        """Word numbers as text."""
        return " ".join(self.words[word] for word in words)
