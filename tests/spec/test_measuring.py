from dataclasses import replace

import numpy as np
import pytest

from tqa_lib import InputError, Metric, Model, Outcomes
from tqa_lib.spec.measuring import measure

MEAN = Metric("mean", function=lambda labels, said: said.mean())


def names(model):
    return [metric.name for metric in model.all_metrics]


def test_the_first_of_several_metrics_is_the_models_metric():
    model = Model("m", {}, print, metrics=["f1", Metric("loss", lower_is_better=True)])
    assert model.metric == Metric("f1")
    assert names(replace(model, name="n")) == ["f1", "loss"]
    assert names(replace(model, metric=Metric("auc"))) == ["auc", "f1", "loss"]
    with pytest.raises(InputError, match="repeat"):
        Model("m", {}, print, metrics=["f1", "f1"])
    with pytest.raises(InputError, match="function="):
        Model("m", {}, print, metrics=[max])


@pytest.mark.parametrize("number", [2, np.float32(2), np.array([2.0]), {"x": np.int8(2)}])
def test_any_kind_of_number_is_a_single_score(number):
    outcomes = measure(number, [Metric("x")])
    assert outcomes.single and outcomes.mean() == 2


@pytest.mark.parametrize(
    ("returned", "metric", "message"),
    [
        (None, Metric("x"), "not NoneType"),
        ("0.5", Metric("x"), "not str"),
        (np.ones(2), Metric("x"), "not ndarray"),
        (float("nan"), Metric("x"), "gave nan for 'x'"),
        (Outcomes([1, 0]), MEAN, "labels=..., predictions="),
        (Outcomes(labels=[1], predictions=[1]), Metric("x"), "has no function"),
    ],
)
def test_what_gives_no_score_is_refused(returned, metric, message):
    with pytest.raises((TypeError, ValueError), match=message):
        measure(returned, [metric])


def test_a_dicts_other_values_do_not_cost_the_trial():
    with pytest.warns(UserWarning, match="'name'"):
        assert measure({"name": "net", "x": 1}, [Metric("x")]).metrics == {"x": 1}


def test_resamples_draw_whole_clusters_whatever_the_examples_order():
    said, clusters = np.repeat([0.0, 1.0] * 25, 4), np.repeat(np.arange(50), 4)

    def shifts(order):
        given = Outcomes(labels=said[order], predictions=said[order], clusters=clusters[order])
        return measure(given, [MEAN]).resampled["mean"]

    forward = shifts(np.arange(200))
    assert forward.tolist() == shifts(np.arange(200)[::-1]).tolist()
    assert forward.std() == pytest.approx(0.5 / 50**0.5, rel=0.15)
