"""Data sets × metrics, as a paper would print them."""

import csv
import io
import json
from dataclasses import replace

import pytest

from tests.report.builders import datasets, scored, study
from tqa_lib import Metric
from tqa_lib.report.formats.export import read_export, write_export
from tqa_lib.report.formats.render import SUFFIXES, render


def cells(text, label):
    line = next(line for line in text.splitlines() if line.startswith(f"| {label} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_markdown_bolds_each_columns_best_by_its_direction_and_marks_ties():
    text = render(datasets(), "markdown")
    first = [[cell.split()[0] for cell in cells(text, key)] for key in ("gcn", "cheb", "mlp")]
    assert first == [
        ["**81.0**", "0.510", "61.0", "0.510"],
        ["80.5†", "**0.410**", "**71.0**", "**0.410**"],
        ["56.0", "1.310", "46.0", "1.310"],
    ]
    assert cells(text, "gcn")[2] == "61.0 ±1.0 *(70.3)*"


def test_a_row_that_is_no_result_is_never_the_best():
    results = datasets().parts["cora"]
    rows = [replace(row, caveat="Not a result." * (row.key == "gcn")) for row in results.rows]
    text = render(replace(results, rows=tuple(rows)), "markdown")
    assert [cells(text, key)[0].split()[0] for key in ("gcn", "cheb")] == ["81.0", "**80.5**"]


def test_latex_has_grouped_headers_a_caption_and_a_label():
    text = render(datasets(), "latex")
    assert r" & \multicolumn{2}{c}{cora} & \multicolumn{2}{c}{citeseer} \\" in text
    assert r"\cmidrule(lr){2-3} \cmidrule(lr){4-5}" in text
    assert r"\caption{Demo." in text and text.count(r"\label{tab:demo}") == 1
    assert r"cheb & 80.5$^\dagger$" in text and r"\textbf{0.410}" in text


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.61234, 0.67234, 0.73234], "0.67 ±0.06"),
        ([0.61234, 0.61354, 0.61474], "0.6135 ±0.0012"),
        ([1181.7, 1231.7, 1281.7], "1232 ±50"),
    ],
)
def test_figures_are_rounded_to_their_spread(values, shown):
    assert cells(render(study(scored("a", values), metric=Metric("x")), "markdown"), "a") == [shown]


def test_each_column_is_its_own_family_and_pairs_only_its_own_examples():
    table = json.loads(render(datasets(), "json"))
    own = {c["row"]: c for c in table["comparisons"] if c["column"] == "citeseer/accuracy"}
    assert (own["cheb"]["difference"], own["cheb"]["n"]) == (pytest.approx(10), 200)
    assert own["mlp"]["p_holm"] == pytest.approx(2 * own["mlp"]["p"])
    assert own["mlp"]["paper_difference"] == -23.8
    assert "one column" in table["correction"]
    lines = list(csv.DictReader(io.StringIO(render(datasets(), "csv"))))
    assert [line["across"] for line in lines] == ["cora"] * 6 + ["citeseer"] * 6


def test_an_export_gives_the_same_table(tmp_path):
    write_export(datasets(), tmp_path / "a.json.gz")
    for format in SUFFIXES:
        assert render(read_export(tmp_path / "a.json.gz"), format) == render(datasets(), format)
