"""The manual's code runs, and its links lead somewhere."""

import re

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import tqa_lib
from tests.lab import ROOT, TQA, means

EXPORTS = ROOT / "results"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_own_model_page(lab):
    page = (ROOT / "docs" / "own-model.md").read_text()
    (lab.folder / "diabetes.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    table = lab.json("diabetes.py", "--seeds", "2", "--set", "trees=100")

    x, y = load_diabetes(return_X_y=True)
    errors = [
        GradientBoostingRegressor(learning_rate=0.05, subsample=0.5, random_state=seed)
        .fit(x[:300], y[:300])
        .predict(x[300:])
        - y[300:]
        for seed in (0, 1)
    ]
    assert means(table)["full"] == pytest.approx(sum(abs(e).mean() for e in errors) / 2, abs=0.01)
    assert means(table)["no_learning_rate"] > means(table)["full"]
    assert r"w/o learning\_rate" in lab.run(TQA, "table", "diabetes", "--format", "latex")[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("page", "export"),
    [
        ("README.md", "table2"),
        *(("docs/results.md", file.name.split(".")[0]) for file in sorted(EXPORTS.glob("*.gz"))),
    ],
)
def test_the_reported_figures_are_those_of_the_exports(page, export):
    lines = [line for line in (ROOT / page).read_text().splitlines() if line.startswith("|")]
    for row in tqa_lib.load_results(EXPORTS / f"{export}.json.gz").rows:
        if row.runs:
            mean = 100 * np.mean([run.outcomes.scores for run in row.runs])
            assert any(f"| {row.label} |" in line and f"| {mean:.2f} " in line for line in lines)


def test_every_public_name_exists():
    assert all(getattr(tqa_lib, name) is not None for name in tqa_lib.__all__)
    assert set(tqa_lib._LAZY) <= set(tqa_lib.__all__)


def test_the_own_model_page_names_the_whole_interface():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "own-model.md").read_text()))
    assert set(tqa_lib.__all__) <= words & set(dir(tqa_lib))


@pytest.mark.parametrize("script", sorted(ROOT.glob("sweeps/*.py")), ids=lambda path: path.name)
def test_scripts_that_users_copy_import_only_public_modules(script):
    modules = set(re.findall(r"^(?:from|import) (tqa_lib\S*)", script.read_text(), re.M))
    assert modules <= {"tqa_lib", "tqa_lib.fgcn", "tqa_lib.gennet", "tqa_lib.reader"}
