"""The alpha-spending boundary, against published constants and simulated sums."""

import numpy as np
import pytest
from scipy.stats import norm

from tqa_lib.report.stats.boundary import Boundary, looks, nominal_levels

FIFTHS = np.arange(1, 6) / 5


def test_five_even_looks_have_lan_and_demets_pocock_like_bounds():
    spent = np.outer(np.log(1 + (np.e - 1) * FIFTHS), [0.05])
    bounds = norm.isf(nominal_levels(FIFTHS, spent)[:, 0] / 2)
    assert bounds == pytest.approx([2.44, 2.43, 2.41, 2.40, 2.39], abs=0.005)


@pytest.mark.parametrize(("most", "lasting"), [(20, 0), (1000, 0), (100, 0.5), (1000, 0.9)])
def test_all_looks_together_reject_at_the_level(most, lasting):
    rng, seeds, count = np.random.default_rng(0), np.array(looks(most)), 50_000
    sums = (rng.normal(size=(count, len(seeds))) * np.diff(seeds, prepend=0) ** 0.5).cumsum(axis=1)
    examples = 1 / 3 * lasting / (1 - lasting)  # so that it is that share at 3 seeds
    z = (sums / seeds + rng.normal(0, examples**0.5, (count, 1))) / (1 / seeds + examples) ** 0.5
    for level in (0.05, 0.05 / 7):
        bounds = norm.isf([Boundary(n, most, lasting).level(level) / 2 for n in seeds])
        rejected = (abs(z) > bounds).any(axis=1).mean()
        assert rejected == pytest.approx(level, abs=3 * (level / count) ** 0.5)


def test_a_p_value_is_the_level_at_which_its_look_would_reject():
    boundary = Boundary(8, 20)
    for level in (1e-9, 0.004, 0.05, 0.6):
        assert boundary.p(boundary.level(level)) == pytest.approx(level)
    assert (boundary.p(0), boundary.p(1)) == (0, 1)


def test_a_single_look_costs_nothing():
    assert Boundary(3, 3).p(0.03) == pytest.approx(0.03)
