import itertools
import random

import numpy as np
import pytest

from tqa_lib.qa.explain.layout import NARROW, WIDE, place

RANDOM = random.Random(0)
GRAPHS = {
    "empty": (0, []),
    "loop": (1, [(0, 0)]),
    "unconnected": (40, []),
    "star": (30, [(0, n) for n in range(1, 30)]),
    "complete": (20, list(itertools.combinations(range(20), 2))),
    "tree": (75, [(n, RANDOM.randrange(n)) for n in range(1, 75)]),
}


@pytest.mark.parametrize("limit", [WIDE, NARROW])
@pytest.mark.parametrize("name", GRAPHS)
def test_every_word_is_inside_the_drawing_and_none_covers_another(name, limit):
    count, edges = GRAPHS[name]
    widths = np.random.default_rng(0).uniform(24, 140, count)
    centres, size = place(widths, edges, limit)
    assert size[0] <= limit + 1e-6
    halves = np.stack([widths / 2, np.full(count, 11)], axis=1)
    assert (centres - halves >= 0).all() and (centres + halves <= size).all()
    for a, b in itertools.combinations(range(count), 2):
        assert (np.abs(centres[a] - centres[b]) >= halves[a] + halves[b]).any()


@pytest.mark.parametrize(("limit", "axis"), [(WIDE, 0), (NARROW, 1)])
def test_a_chain_is_drawn_in_order_across_a_screen_and_down_a_phone(limit, axis):
    centres, _ = place([60] * 5, [(3, 0), (0, 4), (4, 1), (1, 2)], limit)
    assert np.argsort(centres[:, axis]).tolist() in ([3, 0, 4, 1, 2], [2, 1, 4, 0, 3])


def test_unconnected_words_wrap_in_reading_order():
    centres, (width, _) = place([100] * 50, [], WIDE)
    assert WIDE / 2 < width <= WIDE
    assert np.lexsort(centres.T).tolist() == list(range(50))
