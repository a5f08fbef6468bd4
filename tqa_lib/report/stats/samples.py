"""Several rows' figures in one column, lined up so that they can be subtracted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tqa_lib.report.results import Run
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import Interval, paired_interval, seed_interval
from tqa_lib.report.stats.pairing import any_single, groups_vary
from tqa_lib.spec.outcomes import Outcomes

Method = Literal["paired", "seeds"]


@dataclass(frozen=True)
class Sample:
    """For each row, an array of [seeds, examples], or of [seeds, 1] for the method "seeds"."""

    method: Method
    rows: Sequence[NDArray]
    clusters: NDArray | None = None
    """Of each example."""

    @property
    def size(self) -> tuple[int, int] | tuple[None, None]:
        """How many examples, and how many clusters."""
        if self.clusters is None:
            return None, None
        return len(self.clusters), len(set(self.clusters))

    def by_seed(self, row: NDArray) -> NDArray:
        return row.mean(axis=1)

    def interval(self, a: NDArray, b: NDArray) -> Interval | None:
        """For `a` minus `b`."""
        if self.clusters is None:
            return seed_interval(self.by_seed(a), self.by_seed(b))
        return paired_interval(a, b, self.clusters)


def line_up(rows: Sequence[Sequence[Run]], column: TableColumn) -> Sample | None:
    """None if some row has nothing in the column to hold against the others."""
    if column.further or any(map(any_single, rows)):
        return _over_seeds(rows, column)
    ids = common_ids([run for runs in rows for run in runs])
    if not len(ids) or (column.groups and any(map(groups_vary, rows))):
        return None
    shared = [[restrict(run.outcomes, ids) for run in runs] for runs in rows]
    chosen = np.all([own[0].within(column.groups) for own in shared], axis=0)
    if not chosen.any():
        return None
    # If only one model says which examples belong together, it is the one to believe.
    clusters = min((own[0].clusters for own in shared), key=lambda names: len(set(names)))
    scores = [np.stack([outcomes.scores[chosen] for outcomes in own]) for own in shared]
    return Sample("paired", [column.metric.scale * own for own in scores], clusters[chosen])


def common_ids(runs: Sequence[Run]) -> NDArray[np.str_]:
    """The examples that every run scored, in the order of the first."""
    ids = runs[0].outcomes.ids
    for run in runs[1:]:
        if not np.array_equal(ids, run.outcomes.ids):
            ids = ids[np.isin(ids, run.outcomes.ids)]
    return ids


def restrict(outcomes: Outcomes, ids: NDArray[np.str_]) -> Outcomes:
    """The outcomes of the given examples, in the given order."""
    if np.array_equal(ids, outcomes.ids):
        return outcomes
    order = np.argsort(outcomes.ids)
    at = order[np.searchsorted(outcomes.ids, ids, sorter=order)]
    return Outcomes(
        outcomes.scores[at], ids=ids, groups=outcomes.groups[at], clusters=outcomes.clusters[at]
    )


def _over_seeds(rows: Sequence[Sequence[Run]], column: TableColumn) -> Sample | None:
    values = [
        np.array([[value] for run in runs if (value := column.value(run.outcomes)) is not None])
        for runs in rows
    ]
    return Sample("seeds", values) if all(map(len, values)) else None
