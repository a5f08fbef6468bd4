import functools

import numpy as np
import pytest

from tqa_lib.gennet.extraction import span_f1
from tqa_lib.gennet.rouge import best_span, rouge_l
from tqa_lib.qa.text.vocabulary import UNKNOWN


@functools.cache
def common(a, b):
    if not a or not b:
        return 0
    return 1 + common(a[1:], b[1:]) if a[0] == b[0] else max(common(a[1:], b), common(a, b[1:]))


def test_rouge_l_counts_words_in_order():
    # 2 and 4 are in order, and 5 is not: precision 2/4 and recall 2/3.
    assert rouge_l([2, 3, 4, 5], [5, 2, 4]) == pytest.approx(4 / 7)


def test_unknown_words_do_not_match_each_other():
    assert rouge_l([UNKNOWN], [UNKNOWN]) == 0
    assert best_span([2, UNKNOWN], [UNKNOWN]) == (0, 0, 0)


def test_the_span_may_skip_a_word_but_not_reach_for_a_distant_one():
    assert best_span([9, 2, 9, 3, 9, 9, 9, 9, 9, 4], [2, 3, 4]) == (1, 3, pytest.approx(2 / 3))


def test_the_search_finds_what_trying_every_span_does():
    rng = np.random.default_rng(0)
    for _ in range(200):
        passage, answer = (tuple(rng.integers(2, 8, rng.integers(1, n)).tolist()) for n in (14, 7))
        scores = {
            (a, b): 2 * common(passage[a : b + 1], answer) / (b + 1 - a + len(answer))
            for a in range(len(passage))
            for b in range(a, len(passage))
        }
        best = max(scores, key=scores.get)
        assert best_span(passage, answer) == (*best, scores[best])
        assert rouge_l(passage, answer) == scores[0, len(passage) - 1]


def test_span_f1_ignores_order_and_counts_repeats():
    assert span_f1(np.array([3, 2, 2]), np.array([2, 3])) == pytest.approx(0.8)
