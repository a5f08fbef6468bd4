import pytest
import torch

from tqa_lib.training.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.45, 0.5, 0.9])
def test_it_drops_at_the_rate_in_every_column_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(20_001, 4, 1))
    assert (dropped == 0).float().mean(dim=(0, 2)).tolist() == pytest.approx([rate] * 4, abs=0.015)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)


def test_it_does_nothing_in_evaluation():
    assert Dropout(0.5).eval()(torch.ones(7)).tolist() == [1] * 7
