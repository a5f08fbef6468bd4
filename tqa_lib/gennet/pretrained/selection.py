"""The trial: train the selector, answer the scored questions, and say how good each step was."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tqa_lib import InputError, Outcomes, Question, Trial, score
from tqa_lib.gennet.pretrained import selector
from tqa_lib.gennet.pretrained.answers import Answers
from tqa_lib.gennet.rouge import rouge_l
from tqa_lib.qa.text.vocabulary import Vocabulary
from tqa_lib.training import weights
from tqa_lib.training.arrays import load_arrays

WEIGHTS = "selector.pt"


class _Part(NamedTuple):
    lessons: list[str]
    questions: list[Question]
    answers: Answers
    options: selector.Options
    key: Tensor


def train(trial: Trial) -> Outcomes:
    if trial.data is None:
        raise InputError("GenNet needs the folder that its `prepare` returns as trial.data")
    shared = load_arrays(trial.data)
    matched, scored = (_load(trial.data, name, shared["wording"]) for name in ("matched", "scored"))
    learnt = selector.learn(matched.options, matched.key)
    weights.save(
        trial.output / WEIGHTS,
        weights=learnt,
        wording=torch.tensor(shared["wording"]),
        commits=shared["commits"],
    )
    metrics = _overlaps(scored.questions, scored.answers) | {
        f"{name}_accuracy": float((scored.options.best_by(feature) == scored.key).float().mean())
        for name, feature in (("wording", selector.WORDING), ("closest", selector.CLOSENESS))
    }
    asked = list(zip(scored.lessons, scored.questions, strict=True))
    return score(asked, scored.options.scores(learnt).softmax(dim=1).numpy(), metrics)


def _overlaps(questions: list[Question], answers: Answers) -> dict[str, float]:
    """The mean ROUGE-L of the spans and of the answers, with the right and with wrong options."""
    numbers = Vocabulary()

    def words(text: str) -> list[int]:
        return numbers.add(re.findall(r"\w+", text.lower()))

    figures = {}
    for step, texts in (("span", answers.spans), ("answer", answers.texts)):
        right, wrong = [], []
        for question, text in zip(questions, map(words, texts), strict=True):
            own = [rouge_l(text, words(choice)) for choice in question.choices]
            right.append(own.pop(question.answer or 0))
            wrong.append(np.mean(own))
        figures[f"{step}_rouge_l"] = float(np.mean(right))
        figures[f"{step}_rouge_l_wrong"] = float(np.mean(wrong))
    return figures


def _load(folder: Path, name: str, wording: np.ndarray) -> _Part:
    stored, answers = load_arrays(folder / name), Answers(**load_arrays(folder / f"{name}-answers"))
    questions = [Question(**fields) for _, fields in stored["questions"]]
    return _Part(
        [lesson for lesson, _ in stored["questions"]],
        questions,
        answers,
        selector.describe(questions, stored["vectors"], answers, wording),
        torch.tensor([question.answer for question in questions]),
    )
