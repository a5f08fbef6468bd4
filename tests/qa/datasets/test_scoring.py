import pytest

from tqa_lib.qa.datasets.lessons import Question
from tqa_lib.qa.datasets.scoring import score

QUESTIONS = [
    ("L1", Question("Q1", "?", ("true", "false"), 1, "text_tf")),
    ("L2", Question("Q2", "?", ("x", "y", "z"), 0, "diagram")),
]


def test_outcomes_are_named_grouped_and_clustered_and_ignore_padding():
    outcomes = score(QUESTIONS, [[0.25, 0.75, 9], [0.25, 0.25, 0.5]])
    assert outcomes.scores.tolist() == [1, 0]
    assert outcomes.ids.tolist() == ["Q1", "Q2"]
    assert outcomes.groups.tolist() == ["text_tf", "diagram"]
    assert outcomes.clusters.tolist() == ["L1", "L2"]
    assert outcomes.predictions == [[0.25, 0.75], [0.25, 0.25, 0.5]]


def test_a_diverged_model_gets_no_score():
    with pytest.raises(ValueError, match="NaN"):
        score(QUESTIONS, [[0.5, 0.5], [float("nan")] * 3])
