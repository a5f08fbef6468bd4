import itertools

import pytest
from scipy import stats

from tests.report.builders import right, row, scored, study
from tqa_lib import Metric
from tqa_lib.report.formats.render import render
from tqa_lib.report.stats.summary import summarise

# By norm and depth. Seed by seed, norm adds 7, 7.5 and 8, and the interaction is 4, 5 and 6.
SCORES = {(False, 1): [10, 20, 30], (False, 2): [12, 22, 32], (True, 1): [15, 25, 35]}
SCORES[True, 2] = [21, 32, 43]


def table(scores):
    rows = (
        scored(f"{norm}{depth}", values, config={"depth": depth, "norm": norm, "lr": 0.1})
        for (norm, depth), values in scores.items()
    )
    return study(*rows, metric=Metric("x"))


def test_a_grid_has_main_effects_and_an_interaction_worked_out_seed_by_seed():
    norm, depth, both = summarise(table(SCORES)).effects
    assert (norm.estimate, depth.estimate, both.estimate) == (7.5, 4.5, 5)
    expected = stats.ttest_1samp([4, 5, 6], 0)
    assert (both.interval.low, both.interval.high) == pytest.approx(expected.confidence_interval())
    assert norm.p_holm == pytest.approx(3 * stats.ttest_1samp([7, 7.5, 8], 0).pvalue)
    assert "norm: False → True × depth: 1 → 2" in render(table(SCORES), "text")


def test_each_further_value_is_held_against_the_first():
    cells = itertools.product((False, True), (1, 2, 4))
    effects = summarise(table({(n, d): [3 * n + d, 3 * n + d] for n, d in cells})).effects
    assert [each.estimate for each in effects] == pytest.approx([3, 1, 3, 0, 0])
    assert not any(each.interval for each in effects)


def test_a_grid_with_a_hole_has_no_effects():
    assert summarise(table(SCORES | {(True, 2): []})).effects == ()


def test_effects_on_examples_count_their_noise_too():
    rows = (
        row(f"{a}{b}", *[right(100 + 20 * a)] * 2, run={"config": {"a": a, "b": b}})
        for a, b in itertools.product((0, 1), repeat=2)
    )
    effect = summarise(study(*rows)).effects[0]
    assert effect.estimate == pytest.approx(10)
    assert effect.interval.standard_error == pytest.approx(100 * (0.1 * 0.9 / 199) ** 0.5)
