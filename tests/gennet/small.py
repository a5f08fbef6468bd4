"""A tiny GenNet, and a way to run its stages without the engine."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from tqa_lib import Outcomes, Trial
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.preparation import encode, read
from tqa_lib.qa.datasets.lessons import Lesson, Question
from tqa_lib.spec.model import Trained


def change(config, changes):
    for name, value in changes.items():
        head, _, rest = name.partition(".")
        inner = change(getattr(config, head), {rest: value}) if rest else value
        config = replace(config, **{head: inner})
    return config


SMALL = change(
    GENNET.config,
    {
        "hidden": 8,
        "character_hidden": 4,
        "text.pipeline": "en_core_web_sm",
        "train.epochs": 2,
        "train.batch_size": 8,
        "train.precision": "float32",
        "synthesiser.max_answer": 6,
    },
)


@dataclass
class Run:
    outcomes: Outcomes
    trained: Trained
    figures: dict
    epochs: dict


def run(config, prepared, folder, split="test", data=None):
    """Train the stages and the selector on a prepared corpus. Only SQuAD needs its own."""
    stages, figures, epochs = {}, {}, {}

    def trial(name, arrays):
        (folder / name).mkdir(parents=True)
        log = epochs.setdefault(name, [])
        return Trial(0, folder / name, arrays, split, dict(stages), on_epoch=log.append)

    def visit(stage):
        for need in stage.needs:
            visit(need)
        arrays = stage.prepare(stage.config, data) if stage.name == "squad" else prepared
        figures[stage.name] = stage.train(stage.config, trial(stage.name, arrays))
        stages[stage.name] = folder / stage.name

    for stage in GENNET.stages(config):
        visit(stage)
    outcomes = GENNET.train(config, trial("selector", prepared))
    return Run(outcomes, Trained(folder / "selector", stages, explain=True), figures, epochs)


def corpus_from(train, dev=(), scored=(), **options):
    parts = (read(lessons, SMALL.diagrams) for lessons in (train, dev, scored))
    return encode(*parts, text=SMALL.text, **options)


def with_questions(lessons, edit):
    return [replace(lesson, questions=tuple(map(edit, lesson.questions))) for lesson in lessons]


def colour_lessons(name, count, seed):
    """Passages that name one colour, which is the answer. Nothing else tells which it is."""
    rng = np.random.default_rng(seed)
    colours, filler = ("red", "green", "blue", "black"), ("it", "rained", "all", "day", "there")
    lessons = []
    for number, colour in zip(range(count), itertools.cycle(colours)):
        words = list(rng.choice(filler, 6))
        words.insert(rng.integers(7), colour)
        choices = tuple(map(str, rng.permutation(colours)))
        own = f"{name}{number}"
        question = Question(own, "Which colour?", choices, choices.index(colour), "middle")
        lessons.append(Lesson(own, own, (" ".join(words),), (question,)))
    return lessons
