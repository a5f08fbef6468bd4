"""What is printed without --details."""

import re
from dataclasses import replace

from tests.lab import ROOT
from tests.report.builders import DATA, ablation, scored, study
from tqa_lib import Metric
from tqa_lib.report.formats.export import read_export
from tqa_lib.report.formats.render import render
from tqa_lib.report.formats.sentences import opening
from tqa_lib.report.stats.summary import summaries


def test_table_2_fits_40_lines_and_details_has_the_rest():
    results = replace(read_export(ROOT / "results/table2.json.gz"), overrides={"train.epochs": 5})
    text = render(results, "text")
    assert len(text.splitlines()) < 40 and text.count("unclear") == 5
    assert text.index("47.75") < text.index("unclear") < text.index("Transductive")
    assert "IGMN" in text and "MemN" not in text and "Holm" not in text
    assert all(word in render(results, "text", details=True) for word in ("MemN", "Holm", "IQM"))


def test_a_finding_has_its_size_and_verdict_on_one_line():
    text = render(ablation(), "text")
    assert re.search(r"\nw/o flag +worse +-20.00 +\[-2\d.\d\d, -1\d.\d\d\] +supported\n", text)
    assert re.search(r"\nw/o GCN +unclear +-0.50 +\[.*\] +could detect \d\.\d\d\n", text)


def test_the_opening_says_what_helped_what_hurt_and_what_is_unknown():
    scores = {"a": [80, 81, 82], "b": [91, 90, 92], "c": [70, 72, 71], "d": [82, 83, 21]}
    rows = (scored(k, own, parent=None if k == "a" else "a") for k, own in scores.items())
    assert opening(summaries(study(*rows, metric=Metric("bleu")))) == [
        "b (+10.00) is better than a in bleu.",
        "c (-10.00) is worse than a.",
        "It is unclear whether d (-19.00) is better or worse than a.",
        "Runs collapsed in d (1 of 3).",
    ]


def test_a_caption_names_nothing_that_only_the_tool_knows():
    data = replace(DATA, name="imported from logs/{row}/*.txt", fingerprint="imported", split="")
    rows = scored("a", [3.1, 3.2, 3.3]), scored("b", [3.2, 3.1, 3.2], parent="a")
    loss = Metric("val_loss", lower_is_better=True)
    text = render(study(*rows, name="logs", title="logs", data=data, metric=loss), "latex")
    assert re.findall(r"\\caption\{(.*)\}\\label", text)[0] == (
        r"Val loss (lower is better), mean $\pm$ standard deviation over 3 seeds. Bold marks the"
        r" best row, and $\dagger$ those not shown to be worse (5\% level, Holm's correction)."
    )
    assert "imported" not in text and "--details" not in text
