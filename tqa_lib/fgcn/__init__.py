"""f-GCN with self-supervised open-set comprehension (Kim, Kim and Kwak, 2019).

A question passes through `preparation`, `examples`, `batches`, `network` and `training`, in that
order. They are imported late, so that a finished sweep is repeated without torch or spaCy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

from tqa_lib.fgcn.config import FGCNConfig, NetworkConfig, PretrainConfig
from tqa_lib.qa.datasets.lessons import Lesson
from tqa_lib.qa.prediction import Prediction
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model, Stage, Trained
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.trial import Trial
from tqa_lib.training.config import TrainConfig

__all__ = ["FGCN", "FGCNConfig"]


def _prepare(config: NetworkConfig, data: Data) -> Path:
    from tqa_lib.fgcn.preparation import prepare

    return prepare(config, data)


def _pretrain(config: PretrainConfig, trial: Trial) -> dict[str, float]:
    from tqa_lib.fgcn.ssoc import pretrain

    return pretrain(config, trial)


def _train(config: FGCNConfig, trial: Trial) -> Outcomes:
    from tqa_lib.fgcn.training import train

    return train(config, trial)


def _predict(config: FGCNConfig, run: Trained, lessons: Sequence[Lesson]) -> Iterable[Prediction]:
    from tqa_lib.fgcn.prediction import predict

    return predict(config, run, lessons)


def _stages(config: FGCNConfig) -> list[Stage]:
    ssoc = config.ssoc
    if ssoc.splits == "none":
        return []
    stage = PretrainConfig(
        **{field.name: getattr(config, field.name) for field in fields(NetworkConfig)},
        with_scored=ssoc.splits == "train+val",
        control=ssoc.control,
        train=TrainConfig(ssoc.epochs, ssoc.lr, ssoc.batch_size, precision=config.train.precision),
    )
    return [Stage("ssoc", stage, _pretrain, prepare=_prepare)]


def _caveat(config: FGCNConfig) -> str:
    if config.ssoc.splits == "train+val" and not config.ssoc.control:
        return "Transductive: SSOC read the scored lessons and questions, though not their answers."
    return ""


FGCN = Model(
    "fgcn", FGCNConfig(), _train, prepare=_prepare, stages=_stages, caveat=_caveat, predict=_predict
)
