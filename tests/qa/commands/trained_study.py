"""The sweep behind test_predict.py: both papers' models at their smallest, and a user's own."""

from dataclasses import dataclass

from tqa_lib import Model, Outcomes, Prediction, Row, Study, main, open_tqa
from tqa_lib.fgcn import FGCN
from tqa_lib.gennet import GENNET


@dataclass(frozen=True)
class Config:
    favourite: int = 0


def train(config, trial):
    return Outcomes([True])


def predict(config, trained, lessons):
    """Picks the key if it is shown, and else the favourite."""
    for question in (question for lesson in lessons for question in lesson.questions):
        pick = config.favourite if question.answer is None else question.answer
        yield Prediction(question.id, tuple(n == pick for n in range(len(question.choices))))


SMALL = {"text.pipeline": "en_core_web_sm", "hidden": 8, "train.epochs": 1}

study = Study(
    "tiny",
    FGCN,
    [
        Row("fgcn", changes=SMALL | {"graph_width": 8, "ssoc.splits": "none"}),
        Row("gennet", changes=SMALL | {"character_hidden": 0}, model=GENNET),
        Row("own", changes={"favourite": 1}, model=Model("own", Config(), train, predict=predict)),
    ],
    seeds=1,
    data=open_tqa,
)

if __name__ == "__main__":
    main(study)
