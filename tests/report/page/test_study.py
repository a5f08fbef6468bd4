import base64
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.browser import LAPTOP, PHONE, measured
from tests.commands import Tqa
from tests.lab import ROOT
from tests.report.builders import ablation, datasets, row, scored, study
from tqa_lib import Metric
from tqa_lib.report.formats.export import read_export
from tqa_lib.report.formats.render import render
from tqa_lib.report.page.scale import Scale
from tqa_lib.report.page.study import Shown, as_html

MARKUP = '<img src="x" id="injected"> & <script>'
SEARCH = json.loads((ROOT / "results/search.json").read_bytes())
CHOICE = f"it chose trial {SEARCH['best']['number']}"
SCORES = [70, 71, 72, 73, 74, 75, 76, 77, 78, 20]
MEASURE = """
const within = (n, s) => all(`#study-${n} ${s}`), middle = (e) => box(e).left + box(e).width / 2;
const ticks = (plot) => [...plot.querySelectorAll(".axis span")].map((e) => [e.innerText, middle(e)]);
const dots = within(1, ".seeds i").map((dot) => {
  const before = view.getComputedStyle(dot, "::before");
  return [dot.dataset.seed, dot.className, box(dot.parentNode).left + parseFloat(before.left)];
});
const dot = within(1, ".seeds i.collapsed")[0], style = view.getComputedStyle(dot, "::before");
dot.scrollIntoView({block: "center"});
const track = box(dot.parentNode);
const hit = page.elementFromPoint(track.left + parseFloat(style.left), track.top + parseFloat(style.top));
const measures = {
  dots, seedTicks: ticks(within(1, ".seeds")[0]), tapped: hit.dataset.seed,
  effectTicks: ticks(within(2, ".effects")[0]), effects: within(2, ".effects em").map(middle),
  findings: within(1, ".finding").map((e) => e.innerText),
  opening: box(all(".opening")[0]).bottom - box(all("h1")[0]).top,
  main: within(2, "thead th")[0].innerText, mainEnd: box(within(2, "thead th")[0]).right,
  height: box(all("#study-2")[0]).height,
  headings: [1, 2, 3, 4].map((n) => within(n, "h2").map((e) => e.innerText)),
  failures: within(1, "details:has(> pre:not(.copy))").map((e) => e.innerText),
  files: within(2, "a[download]").map((a) => [a.href, a.parentNode.nextElementSibling.textContent]),
};
all("details").forEach((each) => (each.open = true));
return {...measures, images: all("img").map((e) => e.clientWidth / e.naturalWidth), text: page.body.innerText};
"""  # noqa: E501


def unstable():
    lost = {5: "loss came out as nan", 6: "loss came out as nan"}
    crash = {0: f"OSError: /home/ann/data.csv {'x' * 200} {MARKUP}"}
    rows = (
        scored("base", [50, 51, 52, 53, 54, 55, 56, 57, 58, 59], config={"note": MARKUP}),
        replace(scored("deep", SCORES, parent="base"), label=MARKUP),
        scored("fast", [53, 54, 55, 56, 57], parent="base", missing=lost, diverged=(5, 6)),
        row("broken", parent="base", missing=crash),
        row("unasked", parent="base", missing={0: "not run"}),
    )
    return study(*rows, title=MARKUP, metric=Metric("score"))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    studies = [*map(Shown, (unstable(), ablation(), datasets()))]
    studies.append(Shown(read_export(ROOT / "results/search.json.gz"), search=SEARCH))
    return measured(as_html(studies), MEASURE, tmp_path_factory.mktemp("page"))


def read_off(ticks, places):
    """The values at some pixels, as a reader would take them from the axis."""
    slope, start = np.polyfit([x for _, x in ticks], [float(text) for text, _ in ticks], 1)
    return [start + slope * x for x in places]


@pytest.mark.xdist_group("page")
@pytest.mark.parametrize("width", [PHONE, LAPTOP])
class TestInABrowser:
    def test_the_answer_and_the_main_column_need_no_scrolling(self, seen, width):
        page = seen[width]
        assert page["opening"] < 600
        assert page["main"].startswith("All") and page["mainEnd"] < width
        assert page["height"] < 2000

    def test_each_seed_is_a_dot_at_its_score(self, seen, width):
        page = seen[width]
        own = page["dots"][10:20]
        assert [text for text, *_ in own] == [f"seed {n}: {x}.00" for n, x in enumerate(SCORES)]
        assert read_off(page["seedTicks"], [x for *_, x in own]) == pytest.approx(SCORES, abs=0.3)
        assert [(text, kind) for text, kind, _ in page["dots"] if kind] == [
            ("seed 9: 20.00", "collapsed"),
            ("seed 5: diverged", "diverged"),
            ("seed 6: diverged", "diverged"),
        ]
        assert page["tapped"] == "seed 9: 20.00"

    def test_the_effects_can_be_read_off_their_scale(self, seen, width):
        page = seen[width]
        assert read_off(page["effectTicks"], page["effects"]) == pytest.approx([-20, -0.5], abs=0.2)
        printed = json.loads(render(unstable(), "json"))["comparisons"]
        assert page["findings"] == [each["finding"] for each in printed]

    def test_only_what_was_tried_has_failed(self, seen, width):
        page = seen[width]
        fast, broken = page["failures"]
        assert fast.startswith("fast, seeds 5, 6") and "OSError: data.csv" in broken
        assert ["Failures" in own for own in page["headings"]] == [True, False, False, False]
        assert MARKUP in page["text"] and "/home/ann" not in page["text"]

    def test_latex_and_csv_can_be_copied_or_saved(self, seen, width):
        (_, latex), (_, csv) = files = seen[width]["files"]
        assert r"\begin{tabular}" in latex and "w/o flag & " in latex
        assert csv == render(ablation(), "csv")
        assert all(base64.b64decode(url.partition(",")[2]).decode() == text for url, text in files)

    def test_figures_are_not_scaled_down(self, seen, width):
        page = seen[width]
        assert page["images"] and min(page["images"]) > 0.95
        assert "val_loss on citeseer" in page["text"] and CHOICE in page["text"]


def test_a_search_is_shown_only_with_the_table_that_confirmed_its_best(tmp_path):
    for name in "search.json", "search.json.gz":
        shutil.copy(ROOT / "results" / name, tmp_path)

    def page():
        Tqa(tmp_path)("report", tmp_path / "search.json.gz", "--out", tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    assert CHOICE in page()
    other = next(each for each in SEARCH["trials"] if each["number"] != SEARCH["best"]["number"])
    (tmp_path / "search.json").write_text(json.dumps(SEARCH | {"best": other}))
    assert "it chose" not in page()


@pytest.mark.parametrize(
    "ends", [(0, 0), (5, 5), (-1e-7, 3e-7), (70.01, 70.02), (1e9, 3e9), (3, 9.9)]
)
def test_any_scale_has_two_labels_at_their_places(ends):
    ticks = (scale := Scale(ends)).ticks
    assert 2 <= len(ticks) <= 6
    assert [scale(float(text.replace(",", ""))) for _, text in ticks] == [x for x, _ in ticks]
