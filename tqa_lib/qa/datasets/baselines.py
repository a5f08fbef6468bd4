"""Rows that need neither training nor a seed."""

from collections.abc import Iterable, Sequence

from tqa_lib.qa.datasets.lessons import Lesson
from tqa_lib.qa.datasets.scoring import outcomes, questions_of
from tqa_lib.spec.data import Data
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.study import Baseline


def _chance(data: Data) -> Outcomes:
    lessons = _scored(data)
    return _best(lessons, ([0] * len(q.choices) for _, q in questions_of(lessons)))


def _longest_option(data: Data) -> Outcomes:
    """The choice with the most characters; the first, if several have as many."""
    questions = questions_of(_scored(data))
    right = [q.choices.index(max(q.choices, key=len)) == q.answer for _, q in questions]
    return outcomes(questions, right)


def _tfidf(data: Data) -> Outcomes:
    """Each choice, joined to its question, earns the score of the paragraph that it fits best."""
    from tqa_lib.qa.text.retrieval import tfidf_scores

    lessons = _scored(data)
    merits = []
    for lesson in lessons:
        queries = [f"{q.text} {choice}" for q in lesson.questions for choice in q.choices]
        best = iter(tfidf_scores(lesson.paragraphs, queries).max(axis=1))
        merits += [[next(best) for _ in question.choices] for question in lesson.questions]
    return _best(lessons, merits)


def _scored(data: Data) -> tuple[Lesson, ...]:
    from tqa_lib.qa.datasets.tasks import answered, load_lessons

    return answered(load_lessons(data))


def _best(lessons: Sequence[Lesson], merits: Iterable[Sequence[float]]) -> Outcomes:
    """The expected score of picking at random among each question's choices of highest merit."""
    questions = questions_of(lessons)
    scores = []
    for (_, question), merit in zip(questions, merits, strict=True):
        tied = [i for i, value in enumerate(merit) if value >= max(merit) - 1e-6]
        scores.append((question.answer in tied) / len(tied))
    return outcomes(questions, scores)


CHANCE = Baseline("chance", "Chance", _chance)
"""The expected score of guessing."""

TFIDF = Baseline("tfidf", "TF-IDF", _tfidf)
"""Picks the choice that, with its question, is closest to a paragraph of the lesson."""

LONGEST_OPTION = Baseline("longest_option", "Longest option", _longest_option)
"""Picks the choice with the most characters."""
