"""The tuned network against the plain one in benchmarks/."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from benchmarks.plain import PlainNetwork, as_plain, plain_batch
from tests.fgcn.small import SMALL
from tqa_lib.fgcn import FGCN, ssoc
from tqa_lib.fgcn.batches import collate
from tqa_lib.fgcn.examples import EMPTY
from tqa_lib.fgcn.network import Network

VARIANTS = [
    *({"encoder": e, "visual": v} for e in ("fgcn1", "fgcn2", "rnn") for v in (True, False)),
    {"q_flag": False},
    {"a_flag": False},
    {"q_flag": False, "a_flag": False},
    {"encoder": "rnn", "graph_width": 9, "char_kernel": 4},
]


def questions(examples):
    chosen = np.arange(0, len(examples.ids), 13)
    return examples.posed(chosen), examples.answers[chosen]


def paragraphs(examples):
    config = FGCN.stages(SMALL)[0].config
    return next(ssoc.epoch(examples, config, np.random.default_rng(1)))


def test_the_compared_problems_hold_every_kind_of_graph_and_its_absence(examples):
    readings = np.concatenate([questions(examples)[0].values, paragraphs(examples)[0].values])
    for graph in ("context", "teaching", "diagram"):
        assert 0 < np.count_nonzero(readings[graph] == EMPTY) < len(readings)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("problems", [questions, paragraphs])
@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_scores_and_gradients_equal_the_plain_networks(examples, changes, problems):
    config = replace(SMALL, dropout=0, **changes)
    options, targets = problems(examples)
    torch.manual_seed(0)
    tuned, plain = Network(config, examples.vectors), PlainNetwork(config, examples.vectors)
    copied = plain.load_state_dict(as_plain(tuned.state_dict(), config.char_kernel), strict=False)
    assert not copied.unexpected_keys
    for name in copied.missing_keys:
        assert "bias_hh" in name
        plain.get_parameter(name).data.zero_()

    scores = tuned(collate(examples, options, config, "cpu")).scores
    expected = plain(plain_batch(examples, options, config, "cpu"))
    torch.testing.assert_close(scores, expected, atol=1e-5, rtol=1e-4)

    for result in (scores, expected):
        cross_entropy(result, torch.tensor(targets)).backward()
    gradients = {
        name: torch.zeros_like(p) if p.grad is None else p.grad.to_dense()
        for name, p in tuned.named_parameters()
    }
    for name, gradient in as_plain(gradients, config.char_kernel).items():
        wanted = plain.get_parameter(name).grad
        assert (gradient - wanted).norm() <= 1e-3 * wanted.norm() + 1e-9, name
