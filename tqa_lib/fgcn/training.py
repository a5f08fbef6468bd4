"""Supervised training, and the scoring of the reported split."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tqa_lib.fgcn.batches import Batch, collate
from tqa_lib.fgcn.config import FGCNConfig, NetworkConfig
from tqa_lib.fgcn.examples import Examples
from tqa_lib.fgcn.network import Network
from tqa_lib.qa.datasets.scoring import score
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.trial import Trial
from tqa_lib.training import weights
from tqa_lib.training.arrays import Ragged
from tqa_lib.training.devices import ahead, moved
from tqa_lib.training.loop import fit, inference, shuffled

WEIGHTS = "weights.pt"
SCORING_BATCH = 48

Problems = tuple[Ragged, np.ndarray]
"""Rows of readings to choose among, and the place of the right one in each."""


def train(config: FGCNConfig, trial: Trial) -> Outcomes:
    """Train on the training questions, from SSOC's weights if there are any, and score the rest."""
    examples = Examples.load(trial.data)
    torch.manual_seed(trial.seed)
    network = Network(config, examples.vectors)
    if config.ssoc.splits != "none":
        network.load_state_dict(weights.load(trial.stages["ssoc"] / WEIGHTS)["network"])
    scored = [
        collate(examples, examples.posed(chosen), config, trial.device)
        for chosen in in_order(examples.scored)
    ]
    asked = examples.asked(examples.scored)

    def outcomes() -> Outcomes:
        probabilities = [network(batch).scores.softmax(dim=1) for batch in scored]
        return score(asked, (row for rows in probabilities for row in rows.tolist()))

    fit(
        network,
        config.train,
        trial,
        batches=lambda rng: batches(
            examples, questions(examples, config.train.batch_size, rng), config, trial.device
        ),
        loss=lambda batch: loss(network, batch),
        evaluate=lambda: {"score": outcomes().mean()},
    )
    weights.save(trial.output / WEIGHTS, network=network.state_dict(), words=examples.words)
    (trial.output / "vectors.txt").write_text(f"{examples.vectors_from}\n", encoding="utf-8")
    started = time.perf_counter()
    with inference(network, config.train.precision, trial.device):
        final = outcomes()
    final.metrics["answer_seconds"] = time.perf_counter() - started
    return final


def questions(examples: Examples, batch_size: int, rng: np.random.Generator) -> Iterator[Problems]:
    """One epoch of the training questions."""
    for chosen in shuffled(examples.train_count, batch_size, rng):
        yield examples.posed(chosen), examples.answers[chosen]


def batches(
    examples: Examples, epoch: Iterator[Problems], config: NetworkConfig, device: str
) -> Iterator[tuple[Batch, Tensor]]:
    """An epoch on the device."""
    return ahead((labelled(examples, problems, config, device) for problems in epoch), device)


def labelled(
    examples: Examples, problems: Problems, config: NetworkConfig, device: str
) -> tuple[Batch, Tensor]:
    """Problems and their targets as tensors on the device."""
    options, targets = problems
    return collate(examples, options, config, device), moved(torch.tensor(targets), device)


def loss(network: Network, batch: tuple[Batch, Tensor]) -> Tensor:
    """Cross-entropy over each problem's options."""
    return cross_entropy(network(batch[0]).scores, batch[1])


def in_order(chosen: np.ndarray) -> list[np.ndarray]:
    """Batches for scoring. Neighbours share a lesson, and so most of their words."""
    return [chosen[start : start + SCORING_BATCH] for start in range(0, len(chosen), SCORING_BATCH)]
