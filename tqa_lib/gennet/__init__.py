"""GenNet: S-Net extracts evidence and generates an answer, and the closest option is selected.

The functions here import their modules late, so that a finished sweep is repeated without torch.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tqa_lib.gennet.config import (
    Extraction,
    GenNetConfig,
    Pretraining,
    Synthesis,
    corpus_of,
    extraction_of,
    pretraining_of,
    synthesis_of,
)
from tqa_lib.qa.datasets.lessons import Lesson
from tqa_lib.qa.prediction import Prediction
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model, Stage, Trained
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.trial import Trial

__all__ = ["GENNET", "GenNetConfig"]


def _stages(config: GenNetConfig) -> list[Stage]:
    if config.selector.answer not in ("span", "generated"):
        return []
    squad = []
    if pretraining := pretraining_of(config):
        squad = [Stage("squad", pretraining, _pretrain, prepare=_prepare_squad)]
    extractor = Stage(
        "extractor", extraction_of(config), _train_extractor, prepare=_prepare_stage, needs=squad
    )
    if config.selector.answer == "span":
        return [extractor]
    synthesis = synthesis_of(config)
    return [
        Stage(
            "synthesiser", synthesis, _train_synthesiser, prepare=_prepare_stage, needs=[extractor]
        )
    ]


def _caveat(config: GenNetConfig) -> str:
    if _stages(config) and config.extractor.pretrain and config.squad is None:
        return (
            "Not pre-trained, because no SQuAD file was given (--set squad=FILE): "
            "leaving SQuAD out changes nothing."
        )
    return ""


def _prepare(config: GenNetConfig, data: Data) -> Path:
    from tqa_lib.gennet.preparation import prepare_task

    return prepare_task(corpus_of(config), data)


def _prepare_stage(config: Extraction | Synthesis, data: Data) -> Path:
    from tqa_lib.gennet.preparation import prepare_task

    return prepare_task(config.corpus, data)


def _prepare_squad(config: Pretraining, data: Data) -> Path:
    from tqa_lib.gennet.preparation import prepare_squad

    return prepare_squad(config.squad, config.text)


def _pretrain(config: Pretraining, trial: Trial) -> dict[str, float]:
    from tqa_lib.gennet.extraction import pretrain

    return pretrain(config, trial)


def _train_extractor(config: Extraction, trial: Trial) -> dict[str, float]:
    from tqa_lib.gennet.extraction import train

    return train(config, trial)


def _train_synthesiser(config: Synthesis, trial: Trial) -> dict[str, float]:
    from tqa_lib.gennet.synthesis import train

    return train(config, trial)


def _train(config: GenNetConfig, trial: Trial) -> Outcomes:
    from tqa_lib.gennet.selection import train

    return train(config, trial)


def _predict(
    config: GenNetConfig, trained: Trained, lessons: Sequence[Lesson]
) -> Iterable[Prediction]:
    from tqa_lib.gennet.prediction import predict

    return predict(config, trained, lessons)


GENNET = Model(
    "gennet",
    GenNetConfig(),
    _train,
    prepare=_prepare,
    stages=_stages,
    caveat=_caveat,
    predict=_predict,
)
