"""From what `train` returns to the stored table's columns."""

import json

import pytest

from tqa_lib import load_results
from tqa_lib.report.formats.export import read_export, write_export
from tqa_lib.report.formats.render import render

ROWS = '[Row("a"), Row("b", changes={"x": 3}, parent="a")]'
DICT = """
def train(config, trial):
    return {"loss": config["x"] + trial.seed, "f1": config["x"] / 10, "steps": 7}
"""
RECALL = """
def recall(labels, said):
    return said[labels == 1].mean()

def train(config, trial):
    labels = [1] * 20 + [0] * 20
    said = [1] * (5 * config["x"] + trial.seed)
    said += [0] * (40 - len(said))
    right = [a == b for a, b in zip(labels, said)]
    return Outcomes(right, labels=labels, predictions=said, ids=range(1, 41))
"""
SCORE = 'metric=Metric("score")'


def cells(table, row=0):
    return {key: cell["mean"] for key, cell in table["rows"][row]["columns"].items()}


def test_a_number_is_the_first_metric(project):
    project.study("def train(config, trial): return config['x'] + trial.seed", ROWS, seeds=2)
    table = project.run()
    assert cells(table, 1)["all"] == 3.5
    (comparison,) = table["comparisons"]
    # Each row has a variance of 1/2 over 2 seeds, and t(2) is 4.3027.
    assert comparison["high"] == pytest.approx(2 + 4.3027 * 0.5**0.5, abs=1e-3)


def test_a_dict_is_stored_whole_so_that_its_metrics_can_be_chosen_later(project):
    project.study(DICT, ROWS)
    project.edit(f", {SCORE}", "")
    table = project.run()
    assert cells(table, 1) == {"all": 3, "loss": 3}
    assert "takes higher as better" in table["notes"][0]

    project.edit("train)", 'train, metrics=[Metric("f1", percent=True), "loss"])')
    table = project.run()
    assert table["trials"] == {"run": 0, "reused": 2, "failed": 0}
    assert cells(table, 1) == {"all": 30, "f1": 30, "loss": 3}
    assert table["notes"] == []
    frame = load_results("s", project.folder).to_pandas()
    assert frame[["f1", "loss", "steps"]].values.tolist() == [[0.1, 1, 7], [0.3, 3, 7]]

    project.edit('Metric("f1"', 'Metric("F1"')
    assert "train gave no 'F1'" in project.run()["rows"][0]["missing"]["0"]


def test_a_dict_without_the_declared_metric_fails_and_names_its_keys(project):
    project.study(DICT)
    missing = project.run(status=1)["rows"][0]["missing"]["0"]
    assert "no 'score'" in missing and "'loss', 'f1', 'steps'" in missing


def test_a_function_is_computed_in_the_trial_and_is_part_of_its_identity(project, tmp_path):
    baseline = (
        'baselines=[Baseline("yes", "Yes", lambda data: Outcomes(labels=[1] * 20 + [0] * 20,'
        " predictions=[1] * 40, ids=range(1, 41)))]"
    )
    project.study(RECALL, ROWS, seeds=2, study=baseline)
    project.edit(SCORE, 'metrics=[Metric("recall", function=recall), "accuracy"]')
    table = project.run()
    assert cells(table) == pytest.approx({"all": 5.5 / 20, "recall": 5.5 / 20, "accuracy": 63.75})
    assert table["baselines"][0]["columns"]["all"]["mean"] == 1
    assert [each["method"] for each in table["comparisons"]] == ["resampled"] * 2
    assert 0 < table["comparisons"][0]["low"] < 0.5 < table["comparisons"][0]["high"]

    stored = load_results("s", project.folder)
    write_export(stored, tmp_path / "s.json.gz")
    for results in (stored, read_export(tmp_path / "s.json.gz")):
        assert json.loads(render(results, "json"))["comparisons"] == table["comparisons"]

    assert project.due() == 0
    project.edit("labels == 1", "labels == 0")
    assert cells(project.run())["recall"] == 0


def test_an_edit_inside_the_metrics_declaration_trains_again(project):
    body = """
    import functools, numpy
    def train(config, trial): return Outcomes(labels=[1, 2], predictions=[3, 5])
    """
    project.study(body, model='metrics=[Metric("f", function=functools.partial(numpy.dot))]')
    project.edit(SCORE, 'metric=Metric("g", function=lambda labels, said: said.max())')
    assert cells(project.run()) == {"all": 5, "g": 5, "f": 13}
    project.edit("numpy.dot", "numpy.vdot")
    assert project.due()
    project.edit("numpy.vdot", "numpy.dot")
    project.edit("said.max()", "said.min()")
    assert project.due()


def test_a_number_that_is_already_in_percent_is_pointed_out(project):
    project.study("def train(config, trial): return 81.5")
    project.edit(f", {SCORE}", "")
    assert "shown times 100" in project.run()["notes"][0]
