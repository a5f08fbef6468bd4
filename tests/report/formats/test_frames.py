import pytest

from tests.report.builders import ablation, row, scored, study
from tqa_lib import Metric
from tqa_lib.report.formats.notebook import displayed


def test_a_line_for_each_finished_trial():
    frame = displayed(ablation()).to_pandas()
    assert list(frame) == ["row", "train.lr", "seed", "accuracy", "run_id"]
    assert frame.iloc[5].tolist() == ["no_flag", 0.001, 2, 82 / 200, "run-no_flag-2"]
    assert len(frame) == 9


def test_names_that_clash_are_all_kept():
    config = {"seed": 7, "loss": "huber", "config.loss": 1}
    trained = scored("a", [0.5], {"row": [3]}, config)
    [line] = displayed(study(trained, metric=Metric("loss"))).to_pandas().to_dict("records")
    assert line == {
        **{"row": "a", "seed": 0, "loss": 0.5, "metric.row": 3, "run_id": None},
        **{"config.seed": 7, "config.config.loss": "huber", "config.loss": 1},
    }


def test_older_results_are_marked():
    results = study(row("a", [1], run={"outdated": "x.py changed"}), row("b", [1]))
    assert displayed(results).to_pandas()["outdated"].tolist() == ["x.py changed", ""]


def test_examples_and_curves():
    results = displayed(ablation())
    examples, curves = results.examples(), results.curves()
    assert examples.iloc[201].tolist() == ["full", 1, "q1", "mc", "lesson0", 1]
    assert examples.groupby("row")["score"].mean()["no_flag"] == pytest.approx(0.4)
    assert curves.iloc[3].to_dict() == {
        "row": "full",
        "seed": 1,
        "epoch": 2,
        "score": 0.5,
        "loss": 0.7,
    }


def test_results_with_no_finished_trial_still_display():
    results = displayed(study(row("a", missing={0: "out of memory"}), metrics=(Metric("f1"),)))
    assert all("out of memory" in text for text in results._repr_mimebundle_().values())
    assert list(results.to_pandas()) == ["row", "seed", "accuracy", "f1", "run_id"]
    assert results.to_pandas().empty and results.examples().empty and results.curves().empty
