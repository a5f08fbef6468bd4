"""A pretrained language model that reads what is retrieved from the lesson.

It is written on the public names of `tqa_lib` alone, as a user's own model would be.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tqa_lib import Data, Lesson, Model, Outcomes, Prediction, Trained, Trial
from tqa_lib.reader.config import ReaderConfig
from tqa_lib.reader.pretrained import require_transformers

__all__ = ["READER", "ReaderConfig"]


# The imports are late because repeating a finished sweep should not wait for torch.
def _prepare(config: ReaderConfig, data: Data) -> Path:
    require_transformers()
    from tqa_lib.reader.preparation import prepare

    return prepare(config, data)


def _train(config: ReaderConfig, trial: Trial) -> Outcomes:
    require_transformers()
    from tqa_lib.reader.trials import train

    return train(config, trial)


def _predict(
    config: ReaderConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterable[Prediction]:
    require_transformers()
    from tqa_lib.reader.prediction import predict

    return predict(config, trained, lessons)


def _caveat(config: ReaderConfig) -> str:
    if "flan" in str(config.model).lower():
        return "Flan-T5 was trained on RACE, so it is not zero-shot there, and may have seen TQA."
    return "A pretrained model may have seen these questions."


READER = Model("reader", ReaderConfig(), _train, prepare=_prepare, caveat=_caveat, predict=_predict)
