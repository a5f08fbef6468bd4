"""Matching questions: several definitions and one list of terms, each of which fits at most one."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tqa_lib.reader.examples import Example

_TERMS = range(5, 8)
"""Questions that share fewer choices, such as "solid, liquid, gas", may well share an answer."""
_DOUBT = 1e-6


def solved_together(
    examples: Sequence[Example], probabilities: Sequence[list[float]]
) -> list[list[float]]:
    """Each choice's probability, given that no two questions of one exercise have one answer."""
    exercises: dict[tuple[str, frozenset[str]], list[int]] = defaultdict(list)
    for row, example in enumerate(examples):
        question, terms = example.question, frozenset(example.question.choices)
        if question.kind == "text_mc" and len(terms) == len(question.choices) in _TERMS:
            exercises[example.lesson, terms].append(row)
    solved = list(probabilities)
    for (_, shared), rows in exercises.items():
        asked = {examples[row].question.text for row in rows}
        if 1 < len(asked) == len(rows) <= len(shared):
            order = sorted(shared)
            places = [[order.index(c) for c in examples[row].question.choices] for row in rows]
            alone = np.zeros((len(rows), len(order)))
            np.put_along_axis(alone, np.array(places), np.array([solved[r] for r in rows]), axis=1)
            for row, own, joint in zip(rows, places, _marginals(alone), strict=True):
                solved[row] = joint[own].tolist()
    return solved


def _marginals(alone: np.ndarray) -> np.ndarray:
    """By question and term, over all assignments, of which there are at most 7! = 5,040."""
    questions, terms = alone.shape
    assignments = np.array(list(itertools.permutations(range(terms), questions)))
    weights = (alone + _DOUBT)[np.arange(questions), assignments].prod(axis=1)
    return np.stack([np.bincount(own, weights, terms) for own in assignments.T]) / weights.sum()
