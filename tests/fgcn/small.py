"""An f-GCN small enough to train in a test. Its widths all differ, so that a mix-up shows."""

from dataclasses import replace

from tqa_lib import Trial
from tqa_lib.fgcn import FGCN, FGCNConfig
from tqa_lib.qa.text.config import TextConfig
from tqa_lib.training.config import TrainConfig

SMALL = FGCNConfig(
    hidden=7,
    graph_width=10,
    char_width=3,
    char_filters=4,
    text=TextConfig("en_core_web_sm"),
    train=TrainConfig(epochs=2, lr=0.01, precision="float32"),
)
NO_SSOC = replace(SMALL, ssoc=replace(SMALL.ssoc, splits="none"))


def run(config, data, folder, seed=0, **trial):
    """Train the config's stages and then the model, as the engine would."""
    stages = {}
    for stage in FGCN.stages(config):
        stages[stage.name] = folder / stage.name
        stages[stage.name].mkdir(parents=True)
        stage.train(stage.config, Trial(seed, stages[stage.name], data))
    folder.mkdir(parents=True, exist_ok=True)
    return FGCN.train(config, Trial(seed, folder, data, stages=stages, **trial))
