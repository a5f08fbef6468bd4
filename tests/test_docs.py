"""The manual's code runs, its figures are the results' own, and its reference is complete."""

import json
import math
import re
import subprocess
from collections.abc import Callable
from dataclasses import make_dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import tqa_lib
from notebooks import claims
from tests.lab import ROOT
from tqa_lib import app
from tqa_lib.engine.plan.settings.configs import Typed, changed
from tqa_lib.outside.description import Description, MetricEntry, RowEntry
from tqa_lib.qa.datasets.corpus import read_corpus
from tqa_lib.report.formats.pair import render_pair, sides
from tqa_lib.report.formats.render import render
from tqa_lib.report.results import parts

DOCS, EXPORTS = ROOT / "docs", ROOT / "results"
PAGES = sorted(DOCS.rglob("*.md"))
BESIDE = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"]
RESULTS = "docs/papers/results.md"

# The page and the heading under which each export's table stands.
REPORTED = [
    ("README.md", "Question answering", "table2-folds"),
    (RESULTS, "Kipf and Welling's propagation rules", "gcn_propagation"),
    (RESULTS, "With as many seeds as it needs", "gcn_propagation-auto"),
    (RESULTS, "With every row tuned", "gcn_propagation-tuned"),
    (RESULTS, "Table 2, in three folds", "table2-folds"),
    (RESULTS, "Table 3, in three folds", "table3-folds"),
    (RESULTS, "Table 4, in three folds", "table4-folds"),
    (RESULTS, "Table 2", "table2"),
    (RESULTS, "Do diagram labels mislead the flags?", "table2-held-out"),
    (RESULTS, "Why the graph does not help", "diagnosis"),
    (RESULTS, "Table 3", "table3"),
    (RESULTS, "Table 4", "table4"),
    (RESULTS, "GenNet on RACE", "gennet"),
    (RESULTS, "Search", "search"),
    (RESULTS, "The pretrained reader", "reader"),
    (RESULTS, "From hybrid to best", "reader-best"),
]
FGCN_ROW = "f-GCN, Table 2's full model"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def table_under(text, heading):
    """The first table after a heading, as a dict for each line."""
    table = re.search(rf"^#+ {re.escape(heading)}\n.*?^((?:\|[^\n]*\n)+)", text, re.M | re.S)[1]
    header, _, *lines = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table.splitlines()
    )
    return [dict(zip(header, line, strict=True)) for line in lines]


@cache
def exported(name):
    return tqa_lib.load_results(EXPORTS / f"{name}.json.gz")


def signed(value):
    return f"{value:+.2f}".replace("-", "−")


def difference(compared):
    return "{} [{}, {}]".format(*(signed(compared[key]) for key in ("difference", "low", "high")))


@cache
def true_cells(name):
    """By row label and then by column heading, every way in which the manual may write a cell."""
    results = exported(name)
    table = json.loads(render(results, "json"))
    kinds = {"rows": "", "baselines": ", computed", "published": ", published"}
    entries = {each["label"] + mark: each for kind, mark in kinds.items() for each in table[kind]}
    cells = {label: score_cells(entry, table["columns"]) for label, entry in entries.items()}
    labels = {row["key"]: row["label"] for row in table["rows"]}
    for compared in table["comparisons"]:
        own, heading = cells[labels[compared["row"]]], compared.get("across") or compared["column"]
        paper, verdict = compared["paper_difference"], compared["verdict"] or ""
        quote = "" if paper is None else f" ({signed(paper)})"
        own[f"{heading}, minus its parent"] = {difference(compared), difference(compared) + quote}
        if verdict == "inconclusive":
            verdict += f", could detect {compared['detectable']:.1f}"
        if heading == "all":
            own["verdict"] = {verdict}
    for value, part in parts(results).items():
        for row in (row for row in part.rows if row.runs):
            cells[row.label]["seeds"] = {f"{row.runs[0].seed}–{row.runs[-1].seed}"}
            cells[row.label][f"{value}, seeds"] = {str(len(row.runs))}
    if name == "reader":
        fgcn = sides(exported("table2"))["full"]
        cells[FGCN_ROW] = true_cells("table2")[fgcn.row.label]
        for side in (side for side in sides(results).values() if side.row in results.rows):
            pairs = json.loads(render_pair(side, fgcn, "json"))["comparisons"]
            (text,) = (each for each in pairs if each["column"] == "text_all")
            cells[side.row.label]["text all, minus f-gcn's"] = {difference(text)}
    return cells


def score_cells(entry, columns):
    cells = {}
    for column in columns:
        cell = entry["columns"][column["key"]]
        heading = column.get("across") or column["label"].lower()
        mean = "" if cell["mean"] is None else f"{cell['mean']:.2f}"
        spreads = ["", *([] if cell["std"] is None else [f" ±{cell['std']:.2f}"])]
        papers = [f"{cell['paper']:.{digits}f}" for digits in (1, 2) if cell["paper"] is not None]
        papers = [paper for paper in papers if float(paper) == cell["paper"]]
        quotes = ["", *(f" ({paper})" for paper in papers)]
        cells[heading] = {f"{mean}{s}{quote}".strip() for s in spreads for quote in quotes}
    return cells


def wrong_cells(lines, cells):
    """Times are left out: the manual rounds them freely."""
    return [
        (line[""], heading, text)
        for line in lines
        for heading, text in line.items()
        if heading and not heading.startswith(("training,", "answering,"))
        if text not in cells[line[""]].get(heading.lower(), {""})
    ]


@pytest.mark.parametrize(("page", "heading", "name"), REPORTED)
def test_each_reported_cell_is_that_of_the_export(page, heading, name):
    lines = table_under((ROOT / page).read_text(), heading)
    assert not wrong_cells(lines, true_cells(name))
    rows = (row for part in parts(exported(name)).values() for row in part.rows if row.runs)
    assert {row.label for row in rows} <= {line[""] for line in lines}


def test_a_figure_from_another_column_or_row_is_caught():
    first, second, *_ = table_under((ROOT / "README.md").read_text(), "Question answering")
    change = "All, minus its parent"
    first["All"], first[change] = first[change], second[change]
    wrong = wrong_cells([first], true_cells("table2-folds"))
    assert [heading for _, heading, _ in wrong] == ["All", change]


def test_the_scores_on_lessons_with_teaching_diagrams_are_those_of_the_export(real_data):
    corpus = read_corpus(real_data / "tqa-subset")
    lessons = (lesson for name in corpus.sizes for lesson in corpus.split(name).lessons)
    illustrated = {each.id for lesson in lessons if lesson.diagrams for each in lesson.questions}
    rows = {row.key: row for row in exported("table2-folds").rows}

    def scores(row, with_diagrams):
        return [
            score
            for own in (run.outcomes for run in rows[row].runs)
            for question, group, score in zip(own.ids, own.groups, own.scores, strict=True)
            if group == "text_mc" and (question in illustrated) == with_diagrams
        ]

    questions = len(scores("full", True)) // len(rows["full"].runs)
    means = (np.mean(scores(row, has)) for has in (True, False) for row in ("full", "no_visual"))
    figures = [str(questions), *(f"{100 * mean:.1f}" for mean in means)]
    text = (ROOT / RESULTS).read_text().partition("### Do diagram labels mislead the flags?")[2]
    assert re.findall(r"\d[\d.]+\d", text)[:5] == figures


def test_the_papers_open_with_the_claims_as_the_exports_judge_them():
    assert claims.table() in (DOCS / "papers/README.md").read_text().partition("\n## ")[0]


@pytest.mark.parametrize(
    ("finding", "most", "published", "expected"),
    [
        ("worse", 1.0, 2.0, "**holds**"),
        ("better", -0.1, None, "**fails**"),
        ("unclear", 1.0, 1.2, "**fails** at the published size"),
        ("unclear", 1.3, 1.2, claims.UNTESTED),
        ("unclear", 0.1, None, claims.UNTESTED),
    ],
)
def test_a_claim_fails_only_if_its_gain_is_ruled_out(finding, most, published, expected):
    assert claims.verdict(finding, most, published) == expected


def test_every_export_is_reported():
    stored = {file.name.removesuffix(".json.gz") for file in EXPORTS.glob("*.gz")}
    assert stored == {name for _, _, name in REPORTED}


def test_the_tutorial_prints_what_it_shows(project):
    project.write(project.script, blocks("python.md", "python")[0])
    assert project.text() == blocks("python.md", "text")[0]

    x, y = load_diabetes(return_X_y=True)
    errors = [
        GradientBoostingRegressor(
            n_estimators=60, learning_rate=0.05, subsample=0.5, random_state=n
        )
        .fit(x[:300], y[:300])
        .predict(x[300:])
        - y[300:]
        for n in range(3)
    ]
    assert project.scores()["full"] == pytest.approx(np.abs(errors).mean())


def test_the_search_page_searches_the_tutorials_model(project):
    project.write("diabetes.py", blocks("python.md", "python")[0])
    project.write(project.script, blocks("tuning.md", "python")[0])
    found = project.run("--trials", 2, "--seeds", 1)
    assert [trial["state"] for trial in found["search"]["trials"]] == ["complete"] * 2


def test_the_readme_opens_with_the_example_of_tqa_run():
    first_screen = "\n".join((ROOT / "README.md").read_text().splitlines()[:24])
    assert blocks("scripts.md", "sh")[0] in first_screen


def test_set_reads_each_value_as_the_manual_says():
    names = {"Callable": Callable, "Literal": Literal, "math": math}
    for line in table_under((DOCS / "studies.md").read_text(), "How `--set` reads a value"):
        hint, typed, value = (cell.strip("`") for cell in line.values())
        expected = eval(value, names)
        config = make_dataclass("Config", [("x", eval(hint, names))])(expected)
        assert repr(changed(config, {"x": Typed(typed)}).x) == repr(expected)


@pytest.mark.parametrize("page", BESIDE + PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_page_is_linked_from_its_readme():
    for page in PAGES:
        index = page.with_name("README.md") if page.parent != DOCS else ROOT / "README.md"
        index = ROOT / "README.md" if index == page else index
        assert f"]({page.relative_to(index.parent)})" in index.read_text()


def test_the_pages_that_other_files_name_exist():
    command = ["git", "grep", "-ohE", r"docs/[a-zA-Z/-]+\.md"]
    named = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert [name for name in set(named.split()) if not (ROOT / name).is_file()] == []


def test_the_yaml_example_is_the_shipped_file_and_every_key_is_named():
    (example,) = blocks("scripts.md", "yaml")
    assert example in (ROOT / "examples/digits.yaml").read_text()
    named = re.findall(r"(\w+)[:`]", (DOCS / "scripts.md").read_text())
    assert {*Description.model_fields, *MetricEntry.model_fields, *RowEntry.model_fields} <= {
        *named
    }


def test_the_path_of_a_trial_leads_through_files_that_exist():
    text = (DOCS / "design.md").read_text()
    for step in table_under(text, "One trial, from the script to the table"):
        for name in re.findall(r"`(.+?)`", step["start reading at"]):
            assert (ROOT / "tqa_lib" / step["folder"].strip("`") / name).is_file()


def test_the_reference_has_every_flag_and_command(project, capsys):
    page = (DOCS / "reference.md").read_text()
    project.study("def train(config, trial): pass")
    flags = set(re.findall(r"^  (--[\w-]+)", project.text("--help"), re.M))
    assert "--seeds" in flags and flags <= set(re.findall(r"`(--[\w-]+)", page))
    with pytest.raises(SystemExit):
        app.main(["--help"])
    commands = set(re.findall(r"^    (\w+)", capsys.readouterr().out, re.M))
    assert commands == set(re.findall(r"`tqa ([a-z]+)", page))

    documented = set(re.findall(r"(?<![\w-])--?[\w-]+", " ".join(map(Path.read_text, PAGES))))
    for command in commands:
        with pytest.raises(SystemExit):
            app.main([command, "--help"])
        flags = set(re.findall(r"^  (--?[\w-]+)", capsys.readouterr().out, re.M))
        assert flags - {"-h"} <= documented, command


def test_every_public_name_exists():
    assert all(getattr(tqa_lib, name) is not None for name in tqa_lib.__all__)
    assert set(tqa_lib._LAZY) <= set(tqa_lib.__all__)


def test_the_reference_has_every_public_name_and_no_other():
    pages = (DOCS / "reference.md", DOCS / "papers/README.md")
    tables = (table_under(page.read_text(), "Names in `tqa_lib`") for page in pages)
    listed = [line["names"] for table in tables for line in table]
    assert set(re.findall(r"\w+", " ".join(listed))) == set(tqa_lib.__all__) <= set(dir(tqa_lib))


@pytest.mark.parametrize("script", sorted(ROOT.glob("sweeps/*.py")), ids=lambda path: path.name)
def test_scripts_that_users_copy_import_only_public_modules(script):
    modules = set(re.findall(r"^(?:from|import) (tqa_lib\S*)", script.read_text(), re.M))
    models = ("fgcn", "gennet", "gennet.pretrained", "reader")
    assert modules <= {"tqa_lib", *(f"tqa_lib.{name}" for name in models)}
