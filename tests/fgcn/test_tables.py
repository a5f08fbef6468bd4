"""The scripts of Tables 2 to 4."""

import pytest
from tqa_lib.sweeps import ablation_table2, ablation_table3, ablation_table4

from tqa_lib.engine.plan.rows import variants
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.fgcn import FGCN
from tqa_lib.spec.settings import flatten

STUDIES = [script.study for script in (ablation_table2, ablation_table3, ablation_table4)]
NO_SSOC = {"ssoc.splits": "none"}
CHANGES = {
    "full": {},
    "no_visual": {"visual": False},
    "fgcn2": {"encoder": "fgcn2"},
    "no_ssoc_val": {"ssoc.splits": "train"},
    "no_ssoc": NO_SSOC,
    "no_fgcn_no_ssoc": NO_SSOC | {"encoder": "rnn"},
    "no_ssoc_long": {"ssoc.control": True},
    "no_diagram_flag": {"diagram_flag": False},
    "no_q_flag": NO_SSOC | {"q_flag": False},
    "no_a_flag": NO_SSOC | {"a_flag": False},
    "no_flags": NO_SSOC | {"q_flag": False, "a_flag": False},
    "no_visual_no_ssoc_val": {"visual": False, "ssoc.splits": "train"},
    "no_visual_no_ssoc": NO_SSOC | {"visual": False},
    "no_visual_no_gcn_no_ssoc": NO_SSOC | {"visual": False, "encoder": "rnn"},
    "fgcn2_no_ssoc_val": {"encoder": "fgcn2", "ssoc.splits": "train"},
    "fgcn2_no_ssoc": NO_SSOC | {"encoder": "fgcn2"},
    "fgcn2_no_gcn_no_ssoc": NO_SSOC | {"encoder": "rnn"},
}


def rows(study):
    return [v for v in variants(study, Overrides()).values() if not v.row.optional]


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.name)
def test_each_row_changes_what_its_key_says_and_nothing_else(study):
    for key, variant in variants(study, Overrides()).items():
        assert flatten(variant.config) == flatten(FGCN.config) | CHANGES[key]


def test_after_table_2_the_others_add_three_and_five_configs():
    two, three, four = ({variant.config for variant in rows(study)} for study in STUDIES)
    assert [len(rows(study)) for study in STUDIES] == [6, 4, 8]
    assert (len(two), len(three - two), len(four - two - three)) == (6, 3, 5)


def test_a_config_has_the_same_published_figures_in_every_table():
    figures = {}
    for variant in (variant for study in STUDIES for variant in rows(study)):
        for column, figure in variant.row.published.items():
            assert figures.setdefault((variant.config, column), figure) == figure


def test_published_figures_agree_with_the_sizes_of_the_official_split():
    true_false, choice, diagram = 998, 1530, 2781
    for variant in (variant for study in STUDIES for variant in rows(study)):
        paper, text = variant.row.published, true_false + choice
        overall = (paper["text_all"] * text + paper["diagram"] * diagram) / (text + diagram)
        assert paper["all"] == pytest.approx(overall, abs=0.03)
        if "text_tf" in paper:
            both = (paper["text_tf"] * true_false + paper["text_mc"] * choice) / text
            assert paper["text_all"] == pytest.approx(both, abs=0.05)
