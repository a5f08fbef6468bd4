"""A model that trains in no time and misbehaves on request. Tests copy it out of the checkout.

It notes each epoch in `trace.txt`, beside itself. While a file named `hold` lies there, it waits
before epoch 3; while one named `mended` does, it has no faults.
"""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tqa_lib import Model, Outcomes, Row, Search, Space, Stage, Study, main, setting

HERE = Path(__file__).parent

if os.environ.get("TOY_IMPORTS_RAY"):
    import ray  # noqa: F401 (as some libraries do)


@dataclass(frozen=True)
class Warmup:
    boost: float = 0.125


@dataclass(frozen=True)
class Config:
    skill: float = setting(0.5, ge=0, le=1)
    epochs: int = setting(4, ge=1)
    fault: str = ""
    warmup: Warmup = Warmup()


def note(line):
    with (HERE / "trace.txt").open("a") as file:
        file.write(line + "\n")


def warm_up(config, trial):
    note(f"warmup {config.boost} {trial.seed}")
    if config.boost < 0 and not (HERE / "mended").exists():
        raise ValueError("a negative boost")
    (trial.output / "boost.txt").write_text(str(config.boost))


def stages(config):
    return [Stage("warmup", config.warmup, warm_up)]


def train(config, trial):
    level = config.skill + float((trial.stages["warmup"] / "boost.txt").read_text())
    done, luck = map(int, trial.checkpoint.read_text().split()) if trial.checkpoint else (0, 0)
    for epoch in range(done + 1, config.epochs + 1):
        while epoch == 3 and (HERE / "hold").exists():
            note(f"holding {config.skill}")
            time.sleep(0.2)
        loss = misbehave(config.fault, trial) if epoch == 3 else 1 / epoch
        luck += int(np.random.default_rng([trial.seed, epoch]).integers(4))
        note(f"epoch {config.skill} {config.fault or '-'} {trial.seed} {epoch}")
        (checkpoint := trial.output / "state.txt").write_text(f"{epoch} {luck}")
        trial.report(epoch, config.epochs, checkpoint=checkpoint, score=level, loss=loss)
    print("trained")
    (trial.output / "weights.txt").write_text(str(luck))
    return Outcomes(np.arange(200) < 200 * level + luck)


def misbehave(fault, trial):
    if fault == "killed_once":
        return 1 / 3 if trial.checkpoint else os.kill(os.getpid(), signal.SIGKILL)
    if fault and (HERE / "mended").exists():
        return 1 / 3
    if fault == "raise":
        raise RuntimeError("the model broke")
    if fault == "memory":
        np.ones(1 << 55)
    if fault == "always_killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "fill_disk":
        (trial.output / "huge").write_bytes(bytes(64 << 20))
    return float("nan") if fault == "nan" else 1 / 3


def space(suggest):
    suggest.uniform("skill", 0.1, 0.7)
    suggest.choice("warmup.boost", [0.0, 0.125])


FAULTS = ["raise", "nan", "memory", "always_killed", "killed_once", "fill_disk"]
model = Model("toy", Config(), train, stages=stages)
rows = [
    Row("base", "Base & co", published={"all": 60.0}),
    Row("weak", changes={"skill": 0.25}, parent="base"),
    Row("bad_stage", changes={"warmup.boost": -0.125}, parent="base", optional=True),
    *(Row(fault, changes={"fault": fault}, parent="base", optional=True) for fault in FAULTS),
]

if __name__ == "__main__":
    searching = os.environ.get("TOY_SEARCH")
    main(Search("hunt", [Space(model, space)]) if searching else Study("toy", model, rows, seeds=2))
