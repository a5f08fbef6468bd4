import json
import re
from dataclasses import replace

import pytest

from tests.report.builders import DATA, ablation, row, study
from tqa_lib import InputError, Metric, Outcomes
from tqa_lib.report.formats.pair import render_pair, sides
from tqa_lib.report.formats.render import SUFFIXES, render


def side(each, **fields):
    return sides(study(each, **fields))[each.key]


def test_a_pair_has_the_interval_and_verdict_that_its_table_has():
    rows = sides(ablation())
    pair = json.loads(render_pair(rows["no_flag"], rows["full"], "json"))["comparisons"]
    table = json.loads(render(ablation(), "json"))["comparisons"][:3]
    for name in ("column", "difference", "low", "high", "p", "verdict"):
        assert [each[name] for each in pair] == [each[name] for each in table]


def test_rows_are_compared_on_their_common_examples_and_costed_on_their_own():
    spent = {"seconds": 90, "stage_seconds": {"x": 3600, "y": 1800}, "hardware": "a CPU"}
    whole = row("gcn", [1, 0, 1, 1], ids=list("wxyz"), run=spent, model="gcn", published={"all": 9})
    timed = Outcomes([1, 0, 1, 1], ids=list("wxyz"), metrics={"answer_seconds": 2})
    whole = replace(whole, runs=(replace(whole.runs[0], outcomes=timed),))
    part = side(row("reader", [1, 1], ids=list("xw"), model="reader"), name="other")
    text = render_pair(part, side(whole), "text")
    assert re.search(r"\ndemo:gcn +50.00\n", text) and re.search(r"\nAll +\+50.00 ", text)
    assert "on the 2 examples that both rows have; demo:gcn was scored on 4" in text
    assert re.search(r"demo:gcn +1.5 min +1.5 h +500 ms\n", text)
    assert "demo:gcn ran on a CPU" in text and "leave out preparing the data" in text
    assert "published" not in text


@pytest.mark.parametrize("format", SUFFIXES)
def test_a_row_can_be_compared_with_a_baseline(format):
    rows = sides(ablation())
    assert "22.5" in render_pair(rows["full"], rows["chance"], format)


@pytest.mark.parametrize("seeds", [1, 3])
def test_only_the_trained_row_can_lack_seeds_against_a_baseline(seeds):
    rows = sides(ablation())
    full = replace(rows["full"], row=replace(rows["full"].row, runs=rows["full"].row.runs[:seeds]))
    text = render_pair(full, rows["chance"], "text")
    assert ("]*" in text) == ("no seed noise" in text) == (seeds == 1)
    assert ", 1 seed" not in text
    compared = json.loads(render_pair(full, rows["chance"], "json"))["comparisons"]
    assert {each["seed_noise"] for each in compared} == {seeds > 1}


def test_other_code_and_overrides_are_named():
    old = side(row("a", [1, 0], run={"code": "old"}), overrides={"epochs": 1})
    text = render_pair(old, side(row("b", [1, 1], run={"code": "new"})), "text")
    assert "Overrides in demo:a: epochs=1" in text and "different versions" in text


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (side(row("b", [1, 0]), data=replace(DATA, fingerprint="beef")), "same data and split"),
        (side(row("b", [1, 0]), data=replace(DATA, split="test")), "same data and split"),
        (side(row("b", [1, 0]), metric=Metric("loss")), "measure different things"),
        (side(row("b", [1, 0], ids=["x", "y"])), "no example in common"),
        (side(row("b", missing={0: "NaN loss"})), "no finished run: NaN loss"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        render_pair(side(row("a", [1, 0])), other, "text")
