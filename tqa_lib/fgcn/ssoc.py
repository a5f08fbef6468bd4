"""Self-supervised open-set comprehension: equations 8 and 9.

Given a question and one of its choices, the network learns which of j paragraphs TF-IDF ranks
first. That needs no answer key, so it can also read the lessons that will be scored.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch

from tqa_lib.base.errors import InputError
from tqa_lib.fgcn.config import MAX_PARAGRAPHS, PretrainConfig
from tqa_lib.fgcn.examples import Examples
from tqa_lib.fgcn.network import Network
from tqa_lib.fgcn.training import WEIGHTS, Problems, batches, loss, questions
from tqa_lib.spec.trial import Trial
from tqa_lib.training import weights
from tqa_lib.training.arrays import Ragged, offsets_of, positions
from tqa_lib.training.loop import fit


def pretrain(config: PretrainConfig, trial: Trial) -> dict[str, float]:
    """Leave the pre-trained weights in the trial's output."""
    examples = Examples.load(trial.data)
    torch.manual_seed(trial.seed)
    network = Network(config, examples.vectors)
    metrics = fit(
        network,
        config.train,
        trial,
        batches=lambda rng: batches(examples, epoch(examples, config, rng), config, trial.device),
        loss=lambda batch: loss(network, batch),
    )
    weights.save(trial.output / WEIGHTS, network=network.state_dict())
    return metrics


def epoch(
    examples: Examples, config: PretrainConfig, rng: np.random.Generator
) -> Iterator[Problems]:
    """A problem for each choice whose lesson has two paragraphs or more.

    Questions are shuffled and their choices stay together, since they share most encodings.
    """
    size = config.train.batch_size
    count = len(examples.ids) if config.with_scored else examples.train_count
    choices = examples.choices.take(rng.permutation(count)).values
    choices = choices[examples.readings.lengths[choices] >= 2]
    if not len(choices):
        raise InputError("SSOC needs a lesson with two paragraphs or more; set ssoc.splits=none")
    if config.control:
        endless = (batch for _ in itertools.count() for batch in questions(examples, size, rng))
        return itertools.islice(endless, math.ceil(len(choices) / size))
    return (_problems(examples, choices[i : i + size], rng) for i in range(0, len(choices), size))


def _problems(examples: Examples, choices: np.ndarray, rng: np.random.Generator) -> Problems:
    ranked = examples.readings.take(choices)
    j = np.minimum(rng.integers(2, MAX_PARAGRAPHS + 1, len(choices)), ranked.lengths)
    # Shuffled, or RNN_S would learn that the first paragraph is the right one and nothing else.
    problem = np.repeat(np.arange(len(choices)), j)
    ranks = positions(j)[np.lexsort((rng.random(len(problem)), problem))]
    options = Ragged(ranked.values[ranked.offsets[problem] + ranks], offsets_of(j))
    return options, positions(j)[ranks == 0]
