import pytest

from tests.qa.datasets.builders import lesson, opened, question, write_tqa
from tqa_lib.qa.datasets.baselines import CHANCE, LONGEST_OPTION, TFIDF


@pytest.fixture
def data(tmp_path):
    questions = {
        "Q1": question("Magma cools into", {"a": "marshmallow", "b": "basalt"}, "b"),
        "Q2": question(
            "Which?", dict(zip("abcd", ["moon", "tide", "sun", "fog"], strict=True)), "a"
        ),
        "Q3": question(answer=None),
    }
    topics = {"T_1": "Magma cools into basalt.", "T_2": "The moon and the tide."}
    return opened(write_tqa(tmp_path, val=[lesson(questions=questions, topics=topics)]))


@pytest.mark.parametrize(
    ("baseline", "scores"),
    [(CHANCE, [1 / 2, 1 / 4]), (TFIDF, [1, 1 / 2]), (LONGEST_OPTION, [0, 1])],
)
def test_scores_worked_out_by_hand(data, baseline, scores):
    assert baseline.score(data).scores.tolist() == scores


def test_chance_on_the_subset(real_data):
    outcomes = CHANCE.score(opened(real_data / "tqa-subset"))
    means = [outcomes.scores[outcomes.within((kind,))].mean() for kind in ("text_tf", "text_mc")]
    assert means == pytest.approx([0.5, 0.226], abs=5e-4)
