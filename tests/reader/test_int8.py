"""8-bit weights give what transformers computes in float32, up to rounding."""

import numpy as np
import pytest
import torch

from tests.hub_models import FLAN
from tests.reader.small import config, lesson, question
from tqa_lib import InputError
from tqa_lib.reader import int8
from tqa_lib.reader.model import Reader
from tqa_lib.reader.preparation import make_examples
from tqa_lib.reader.t5_int8 import Int8Reader

pytestmark = pytest.mark.skipif(not int8.runs_on("cpu"), reason="the kernels are for x86")
LESSON = lesson(
    ["Wind builds dunes from sand. Rivers build deltas. " + "Ice is cold and hard. " * 30],
    question("What builds dunes?", "ice", "wind", "rain"),
    question("Rivers build deltas."),
    question("What do rivers build?", "dunes", "ice", "deltas", "sand"),
)


def test_the_largest_entries_do_not_overflow():
    signs = torch.tensor([[1.0], [-1.0]]).expand(2, 64)
    expected = torch.tensor([[1.0, -1.0], [-1.0, 1.0]]) * 64 * 3000
    torch.testing.assert_close(int8.Linear(3 * signs)(1000 * signs), expected)


@pytest.mark.parametrize("gated", [True, False])
def test_t5_and_flan_t5_agree_with_transformers_whatever_their_batch(gated, tiny):
    settings = config(FLAN if gated else tiny, {"retrieval.unit": "paragraph"})
    examples = list(make_examples(settings, [LESSON]))
    assert len(examples[0].tokens) > 128  # past the farthest distance that T5 tells apart
    reader = Int8Reader(settings.model)
    found = reader.probabilities(examples)
    expected = Reader(settings, settings.model).probabilities(examples)
    assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=0.03)
    assert reader.probabilities(examples[1:2])[0] == pytest.approx(found[1], abs=0.005)


def test_8_bit_weights_are_not_tuned():
    with pytest.raises(InputError, match="cannot be fine-tuned"):
        config(changes={"int8": True, "tune": "adapters"})
