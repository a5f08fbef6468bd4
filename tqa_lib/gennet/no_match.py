"""The paper's closing idea: when even the best option scores too low, no option matches."""

import numpy as np


def calibrate(
    scores: np.ndarray, key: np.ndarray, lessons: np.ndarray, false_alarms: float
) -> dict[str, float]:
    """Choose the threshold on every other dev lesson, and score it on the rest.

    Removing any option lowers the best score, so `no_match_control`, with a wrong option removed,
    is what `no_match_detected`, with the right one removed, has to beat.

    Args:
        scores: A row of option scores for each question, padded with minus infinity.
        key: The right option of each.
        lessons: The number of each one's lesson, counted from 0.
        false_alarms: The share of intact questions that may fall below the threshold.
    """
    tested = lessons % 2 == 1
    threshold = float(np.quantile(scores[~tested].max(axis=1), false_alarms, method="lower"))
    if not tested.any():
        return {"no_match_threshold": threshold}
    scores, key = scores[tested], key[tested]
    columns = np.arange(scores.shape[1])
    refused_without = np.stack(
        [scores[:, columns != removed].max(axis=1) < threshold for removed in columns], axis=1
    )
    right = columns == key[:, None]
    wrong = np.isfinite(scores) & ~right
    return {
        "no_match_threshold": threshold,
        "no_match_false_alarms": float((scores.max(axis=1) < threshold).mean()),
        "no_match_detected": float(refused_without[right].mean()),
        "no_match_control": float(refused_without.mean(axis=1, where=wrong).mean()),
    }
