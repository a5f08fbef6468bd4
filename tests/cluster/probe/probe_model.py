"""A model that notes in ~/notes what each host does, and waits there while ~/hold exists."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tqa_lib import Model, Outcomes, Stage, cached

EPOCHS = 5
NUMBERS = 2_500_000  # 20 MB, which travels in more than one piece


@dataclass(frozen=True)
class Config:
    label: str = ""
    """Sets one test's trials apart from another's."""
    hold: int = 0
    """The epoch in which to wait."""


@dataclass(frozen=True)
class StageConfig:
    offset: int = 7


def prepare(config, data):
    return cached("probe", None, lambda folder: np.save(folder / "numbers", np.arange(NUMBERS)))


def pretrain(config, trial):
    (trial.output / "offset").write_text(str(config.offset))


def stages(config):
    return [Stage("pretrain", StageConfig(), pretrain)]


def train(config, trial):
    """Appends each epoch's number to the stage's offset: 7, 71, 712 and so on."""
    last = np.load(trial.data / "numbers.npy", mmap_mode="r")[-1]
    digits = (trial.checkpoint or trial.stages["pretrain"] / "offset").read_text()
    for epoch in range(len(digits), EPOCHS + 1):
        with (Path.home() / "notes").open("a") as notes:
            gpus = os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
            print(config.label, trial.seed, epoch, os.getpid(), *gpus, file=notes)
        while epoch == config.hold and (Path.home() / "hold").exists():
            time.sleep(0.2)
        digits += str(epoch)
        (trial.output / "state").write_text(digits)
        trial.report(epoch, EPOCHS, checkpoint=trial.output / "state", score=1)
    (trial.output / "digits").write_text(digits)
    return Outcomes([digits == "712345", last == NUMBERS - 1])


PROBE = Model("probe", Config(), train, prepare=prepare, stages=stages)
