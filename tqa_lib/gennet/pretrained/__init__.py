"""GenNet's three steps with pretrained parts, none of which was trained on RACE.

Nothing here draws random numbers. The slow work is done once, in `preparation`, and a trial only
weighs the selector's features.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tqa_lib import Data, Lesson, Model, Outcomes, Prediction, Trained, Trial
from tqa_lib.gennet.pretrained.config import Models, PretrainedConfig
from tqa_lib.reader.pretrained import require_transformers

__all__ = ["PRETRAINED_GENNET", "PretrainedConfig"]


def _prepare(config: PretrainedConfig, data: Data) -> Path:
    require_transformers()
    from tqa_lib.gennet.pretrained.preparation import prepare

    return prepare(config, data)


def _train(config: PretrainedConfig, trial: Trial) -> Outcomes:
    from tqa_lib.gennet.pretrained.selection import train

    return train(trial)


def _predict(
    config: PretrainedConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterable[Prediction]:
    require_transformers()
    from tqa_lib.gennet.pretrained.prediction import predict

    return predict(config, trained, lessons)


def _caveat(config: PretrainedConfig) -> str:
    if config.evidence == "leaked":
        return "Not a result, but a deliberate leak: its spans were chosen with the right answers."
    if config.models != Models():
        return "Its pretrained parts may have been trained on these questions, as Flan-T5 was."
    return "Its pretrained parts were not trained on RACE, but may have met its texts on the web."


PRETRAINED_GENNET = Model(
    "gennet-pretrained",
    PretrainedConfig(),
    _train,
    prepare=_prepare,
    caveat=_caveat,
    predict=_predict,
)
