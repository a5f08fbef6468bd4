import numpy as np

from tqa_lib.qa.text.retrieval import ranked, tfidf_scores


def test_scores_are_cosines_of_idf_weighted_words():
    shared, rare = 1, 1 + np.log(3 / 2)
    norm = np.hypot(shared, rare)
    scores = tfidf_scores(["The lava rock", "a river rock"], ["LAVA?", "rock", "the ice"])
    np.testing.assert_allclose(scores, [[rare / norm, 0], [shared / norm] * 2, [0, 0]])


def test_nothing_to_index_or_to_ask_gives_zeros():
    assert tfidf_scores(["", "the a"], ["rock"]).tolist() == [[0, 0]]
    assert tfidf_scores([], ["rock"]).shape == (1, 0)
    assert tfidf_scores(["rock"], []).shape == (0, 1)


def test_ties_go_to_the_earlier_document():
    assert ranked(np.array([[0.1, 0.7, 0.1, 0.7]])).tolist() == [[1, 3, 0, 2]]
