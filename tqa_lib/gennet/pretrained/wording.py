"""How right an option looks to someone who has read only the question and the options.

Exam writers word right and wrong options differently, and every selector trained on RACE learns
that. Here it is a logistic model of its own, so that its share of the accuracy can be reported.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import FeatureHasher

from tqa_lib import Question
from tqa_lib.training.arrays import offsets_of

_KIND = re.compile(
    r"\b(not|except|title|main|purpose|infer|learn|true|mean|attitude|why|because"
    r"|how many|how much|how long|who|where|when|how|which|what)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\w+|[^\w\s]")
_BUCKETS, _RIDGE, _STEPS = 2**20, 30.0, 60


def learn(questions: Sequence[Question]) -> np.ndarray:
    """The weights under which the right options are likeliest."""
    features = _hashed(questions)
    counts = [len(question.choices) for question in questions]
    starts = offsets_of(counts)[:-1]
    right = starts + np.array([question.answer for question in questions])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = features @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        errors = np.exp(scores - np.repeat(totals, counts))
        errors[right] -= 1
        loss = (totals - scores[right]).sum() + _RIDGE / 2 * weights @ weights
        return loss, features.T @ errors + _RIDGE * weights

    found = minimize(
        loss_and_gradient,
        np.zeros(_BUCKETS),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _STEPS},
    )
    return found.x.astype(np.float32)


def judge(questions: Sequence[Question], weights: np.ndarray) -> list[list[float]]:
    """A score for each option of each question."""
    ends = offsets_of([len(question.choices) for question in questions])[1:-1]
    return [own.tolist() for own in np.split(_hashed(questions) @ weights, ends)]


def _hashed(questions: Sequence[Question]) -> csr_matrix:
    hasher = FeatureHasher(_BUCKETS, input_type="string")
    return hasher.transform(each for question in questions for each in _features(question))


def _features(question: Question) -> Iterator[list[str]]:
    """For each option: its words, its length, and what it shares with the question and the rest."""
    found = _KIND.search(question.text)
    kind = found[1].lower() if found else "other"
    asked = set(_TOKEN.findall(question.text.lower()))
    options = [_TOKEN.findall(choice.lower()) for choice in question.choices]
    lengths = [len(choice) for choice in question.choices]
    for at, words in enumerate(options):
        own, others = (
            set(words),
            {word for each in options[:at] + options[at + 1 :] for word in each},
        )
        shape = [
            f"longer ones {sum(length > lengths[at] for length in lengths)}",
            f"length {round(5 * len(lengths) * lengths[at] / max(sum(lengths), 1))}",
            f"in the question {min(len(own & asked), 4)}",
            f"in the others {round(4 * len(own & others) / max(len(own), 1))}",
        ]
        pairs = map(" ".join, pairwise(["<s>", *words, "</s>"]))
        # Counting a feature twice quarters the ridge's penalty on it.
        yield [*own, *pairs, *(f"{kind}: {each}" for each in [*own, *shape]), *shape, *shape]
