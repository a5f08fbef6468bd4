"""Older results and causes of failure, in every format."""

import json
import os
from dataclasses import replace

import pytest
from matplotlib.text import Text

from tests.report.builders import ablation, row, study
from tqa_lib import forest_plot, learning_curves
from tqa_lib.report.formats.export import read_export, write_export
from tqa_lib.report.formats.pair import render_pair, sides
from tqa_lib.report.formats.render import SUFFIXES, render

SEEDS = "Seeds 0, 1 come from older code or inputs: settings.yaml changed."
BASELINE = "from older code or inputs: chance.py changed."


@pytest.fixture
def older(tmp_path):
    """By way of an export, which must keep the marks and drop the folders."""
    results = ablation()
    full, *others = results.rows
    runs = [replace(run, outdated="/home/me/settings.yaml changed") for run in full.runs[:2]]
    results = replace(
        results,
        rows=(replace(full, runs=(*runs, replace(full.runs[2], files="f11e"))), *others),
        baselines=(replace(results.baselines[0], outdated="chance.py changed"),),
    )
    write_export(results, tmp_path / "demo.json.gz")
    return read_export(tmp_path / "demo.json.gz")


@pytest.mark.parametrize("format", SUFFIXES)
def test_older_results_are_marked(older, format):
    rows = sides(older)
    for text in (render(older, format), render_pair(rows["full"], rows["chance"], format)):
        assert SEEDS in text and BASELINE in text
    assert "older code" not in render(ablation(), format)


def test_the_mark_is_on_its_own_row(older):
    table = json.loads(render(older, "json"))
    reasons = dict.fromkeys("01", "settings.yaml changed")
    assert [each["outdated"] for each in table["rows"]] == [reasons, {}, {}]
    assert [each["notes"] for each in table["rows"]] == [[SEEDS], [], []]
    assert table["baselines"][0]["outdated"] == "chance.py changed"
    assert "Full model [2]" in render(older, "text")
    assert older.rows[0].runs[2].files == "f11e"


@pytest.mark.parametrize("plot", [forest_plot, learning_curves])
def test_figures_warn_of_older_results_however_long_the_datas_name(older, plot):
    figure = plot(replace(older, data=replace(older.data, name="long " * 40)))
    assert any("older code or inputs" in text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("format", SUFFIXES)
def test_any_cause_of_failure_can_be_shown(format, tmp_path):
    cause = "bad " + os.fsdecode(b"\xff") + "\r\n\x00\x1b[31m\u2028| end " + "x" * 200_000
    results = study(row("a", [1], missing={1: cause}))
    write_export(results, tmp_path / "demo.json.gz")
    for each in (results, read_export(tmp_path / "demo.json.gz")):
        text = render(each, format)
        assert b"end" in text.encode() and not set(text) & set("\r\x00\x1b")
    assert json.loads(render(results, "json"))["rows"][0]["missing"]["1"].startswith("bad \\udcff")
