import copy

import pytest
import torch
from torch import nn

from tqa_lib.training import optimizer
from tqa_lib.training.optimizer import Adam


@pytest.fixture(params=["as on a CPU", "as on a GPU"], autouse=True)
def row_gradients(request, monkeypatch):
    if request.param == "as on a GPU":
        monkeypatch.setattr(optimizer, "_coalesced", optimizer._scattered)


@pytest.mark.parametrize("clip", [None, 0.5, 1000])
def test_it_equals_torchs_adam_when_every_row_is_looked_up(clip):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Embedding(3, 4, sparse=True), nn.Linear(4, 2))
    theirs = copy.deepcopy(ours)
    theirs[0].sparse = False
    adam, reference = Adam(ours, clip), torch.optim.Adam(theirs.parameters(), lr=0.1)
    for rows in ([0, 1, 2, 2], [2, 0, 0, 0, 1], [1, 2, 0]):
        for model in (ours, theirs):
            model(torch.tensor(rows)).square().sum().backward()
        adam.step(0.1)
        if clip:
            nn.utils.clip_grad_norm_(theirs.parameters(), clip)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_rows_that_a_batch_does_not_look_up_stay_where_they_are():
    table = nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False, sparse=True)
    adam = Adam(table)
    for row in (0, 1):
        table(torch.tensor([row])).sum().backward()
        adam.step(1)
    assert table.weight[0].item() == pytest.approx(-1)
    assert table.weight[2].item() == 0
