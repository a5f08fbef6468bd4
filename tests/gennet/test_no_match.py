import numpy as np
import pytest

from tqa_lib.gennet.no_match import calibrate


def test_the_threshold_is_chosen_on_some_lessons_and_scored_on_the_others():
    chosen_on = [[1, 0, 0], [4, 0, 0], [0, 6, 0]]
    scored_on = [[5, 1, 1], [1, 5, 1], [2, 3, -np.inf], [9, 8, 1]]
    figures = calibrate(
        np.array(chosen_on + scored_on),
        key=np.zeros(7, dtype=int),
        lessons=np.array([0, 0, 2, 1, 1, 3, 3]),
        false_alarms=0.5,
    )
    assert figures == pytest.approx(
        {
            "no_match_threshold": 4,
            "no_match_false_alarms": 1 / 4,  # The third.
            "no_match_detected": 2 / 4,  # The first and the third.
            "no_match_control": (0 + 1 / 2 + 1 + 0) / 4,
        }
    )


def test_one_dev_lesson_gives_a_threshold_and_no_figures():
    figures = calibrate(np.array([[2.0, 1.0]]), np.array([0]), np.array([0]), 0.1)
    assert figures == {"no_match_threshold": 2}
