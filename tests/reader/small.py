"""Small configs and lessons for the reader's tests."""

from tests.hub_models import FLAN, MINILM
from tqa_lib import Lesson, Question
from tqa_lib.engine.plan.settings.configs import changed
from tqa_lib.reader import ReaderConfig


def config(model=FLAN, changes=()):
    base = {"retrieval.dense": 0, "retrieval.passages": 1, "retrieval.encoder": MINILM}
    return changed(ReaderConfig(), {"model": model, **base, **dict(changes)})


def question(text, *choices, answer=0, diagram=None):
    kind = "diagram" if diagram else "text_mc" if choices else "text_tf"
    return Question(text, text, choices or ("true", "false"), answer, kind, diagram)


def lesson(paragraphs, *questions, diagrams=()):
    return Lesson("L1", "A lesson", tuple(paragraphs), questions, tuple(diagrams))
