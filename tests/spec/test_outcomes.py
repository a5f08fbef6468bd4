import json
import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from tqa_lib import Outcomes
from tqa_lib.engine.store.records import StoredOutcomes

NOT_UTF8 = os.fsdecode(b"a\xff")


@dataclass
class Box:
    corner: tuple


def stored(outcomes):
    return StoredOutcomes.model_validate_json(StoredOutcomes.of(outcomes).model_dump_json())


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, list], ids=["tensor", "list"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_will_do_everywhere(wrap, dtype):
    values = torch.tensor([0.5, 2.0], dtype=dtype, requires_grad=True)
    numbers = wrap(torch.tensor([7, 9]))
    outcomes = Outcomes(
        wrap(values),
        ids=numbers,
        groups=wrap(values),
        clusters=numbers,
        predictions=wrap(values),
        metrics={"loss": values.sum()},
    )
    assert stored(outcomes).model_dump(exclude_defaults=True) == {
        "scores": [0.5, 2],
        "ids": ["7", "9"],
        "groups": ["0.5", "2.0"],
        "clusters": ["7", "9"],
        "predictions": [0.5, 2],
        "metrics": {"loss": 2.5},
    }


def test_any_prediction_can_be_stored():
    deep = []
    for _ in range(500):
        deep = [deep]
    odd = {np.int64(1): [np.float32(0.5), torch.ones(1), {"b", "a"}, b"\xff", NOT_UTF8, Box((1,))]}
    found = stored(Outcomes([1, 0, 1], predictions=[odd, object(), deep])).predictions
    assert found[0] == {"1": [0.5, [1], ["a", "b"], "\\xff", "a\\udcff", {"corner": [1]}]}
    assert found[1] == "builtins.object()" and "..." in json.dumps(found[2])


def test_names_that_are_not_utf8_can_be_stored():
    names = [NOT_UTF8, "é"]
    found = stored(Outcomes([1, 0], ids=names, groups=[b"\xff", b"a"], metrics={NOT_UTF8: 1}))
    assert (found.ids, found.groups) == (["a\\udcff", "é"], ["\\xff", "a"])


def test_predictions_may_be_given_by_id():
    assert Outcomes([1, 0], ids=["a", "b"], predictions={"b": 2, "a": 1}).predictions == [1, 2]
