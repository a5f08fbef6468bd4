"""What a trial returns: a score for each example."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Metric:
    """What per-example scores measure. Tables show their mean, times 100 if `percent`."""

    name: str
    lower_is_better: bool = False
    percent: bool = False


ACCURACY = Metric("accuracy", percent=True)


class Outcomes:
    """One score per example, from which every table and statistic is computed.

    Args:
        scores: Finite numbers or booleans: right or wrong, an error, a loss.
        ids: Distinct names that pair examples across rows. Default: their positions.
        groups: The kind of each example, which picks its table columns.
        clusters: Examples that are not independent, such as one lesson's questions, share a
            cluster. Default: each example is its own.
        predictions: What the model said for each example, as numbers, text or lists of them.
        metrics: Figures about the whole trial, logged to MLflow.

    >>> Outcomes([True, False, True, True]).mean()
    0.75
    """

    def __init__(
        self,
        scores: ArrayLike,
        *,
        ids: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
        predictions: Any = None,
        metrics: Mapping[str, float] | None = None,
    ) -> None:
        self.scores: NDArray[np.float64] = np.asarray(scores, dtype=np.float64)
        if self.scores.ndim != 1 or not self.scores.size:
            raise ValueError(f"expected one score per example, got shape {self.scores.shape}")
        if not np.isfinite(self.scores).all():
            raise ValueError("some scores are NaN or infinite")
        self.ids = self._names("ids", ids, np.arange(len(self)))
        self.groups = self._names("groups", groups, np.full(len(self), ""))
        self.clusters = self._names("clusters", clusters, self.ids)
        if len(np.unique(self.ids)) != len(self):
            raise ValueError("ids repeat, so examples cannot be paired across rows")
        self.predictions: list[Any] | None = None
        if predictions is not None:
            self.predictions = [p.tolist() if hasattr(p, "tolist") else p for p in predictions]
            if len(self.predictions) != len(self):
                raise ValueError(f"{len(self.predictions)} predictions for {len(self)} scores")
        self.metrics = {name: float(value) for name, value in (metrics or {}).items()}

    def __len__(self) -> int:
        return len(self.scores)

    def within(self, groups: tuple[str, ...]) -> NDArray[np.bool_]:
        """Which examples are in one of `groups`; all of them when it is empty."""
        return np.isin(self.groups, groups) if groups else np.ones(len(self), dtype=bool)

    def mean(self) -> float:
        """The mean score over all examples."""
        return float(self.scores.mean())

    def _names(self, what: str, given: ArrayLike | None, default: ArrayLike) -> NDArray[np.str_]:
        names = np.asarray(default if given is None else given).astype(str)
        if names.shape != self.scores.shape:
            raise ValueError(f"{what} has shape {names.shape}, but there are {len(self)} scores")
        return names
