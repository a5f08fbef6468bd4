"""Each row against its parent: examples paired by id, then intervals, Holm and verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tqa_lib.report.results import Results, RowResults, Run
from tqa_lib.report.stats.intervals import Interval, Verdict, holm, paired_interval, verdict
from tqa_lib.report.stats.pairing import groups_vary, pairing
from tqa_lib.spec.data import Column
from tqa_lib.spec.outcomes import Outcomes

MIN_SEEDS = 3
MIN_CLUSTERS = 20


@dataclass(frozen=True)
class Comparison:
    """A row minus its parent in one column, in the table's unit."""

    row: str
    parent: str
    column: str
    difference: float
    examples: int
    clusters: int
    seeds: tuple[int, int]
    interval: Interval | None
    published: float | None
    p_holm: float | None = None
    by_position: bool = False

    @property
    def withheld(self) -> str:
        """Why a published difference has no verdict, or ""."""
        if self.published is None:
            return ""
        if min(self.seeds) < MIN_SEEDS:
            return "too few seeds"
        return "too few clusters" if self.clusters < MIN_CLUSTERS else ""

    @property
    def verdict(self) -> Verdict | None:
        if self.published is None or self.interval is None or self.withheld:
            return None
        return verdict(self.interval, self.published)


def compare_with_parents(results: Results, columns: Sequence[Column]) -> tuple[Comparison, ...]:
    """Every comparison that can be made. Those of one column are one family for Holm."""
    rows = {row.key: row for row in results.rows if row.runs}
    comparisons = [
        comparison
        for row in rows.values()
        if row.parent in rows
        for comparison in _compare(row, rows[row.parent], columns, results.scale)
    ]
    for column in columns:
        family = {
            index: comparison.interval.p
            for index, comparison in enumerate(comparisons)
            if comparison.column == column.key and comparison.interval
        }
        for index, p in zip(family, holm(list(family.values())), strict=True):
            comparisons[index] = replace(comparisons[index], p_holm=p)
    return tuple(comparisons)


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


def _compare(
    row: RowResults, parent: RowResults, columns: Sequence[Column], scale: float
) -> Iterator[Comparison]:
    ids = common_ids(row.runs + parent.runs)
    paired = pairing(row.runs, parent.runs)
    if not len(ids) or paired.refusal:
        return
    if groups_vary(row.runs) or groups_vary(parent.runs):
        columns = [column for column in columns if not column.groups]
    ours, theirs = ([restrict(run.outcomes, ids) for run in side.runs] for side in (row, parent))
    a, b = (scale * np.stack([outcomes.scores for outcomes in side]) for side in (ours, theirs))
    # If only one model says which examples belong together, it is the one to believe.
    clusters = min(ours[0].clusters, theirs[0].clusters, key=lambda names: len(set(names)))
    for column in columns:
        chosen = ours[0].within(column.groups) & theirs[0].within(column.groups)
        if not chosen.any():
            continue
        published = None
        if column.key in row.published and column.key in parent.published:
            published = float(f"{row.published[column.key] - parent.published[column.key]:.10g}")
        yield Comparison(
            row=row.key,
            parent=parent.key,
            column=column.key,
            difference=float(a[:, chosen].mean() - b[:, chosen].mean()),
            examples=int(chosen.sum()),
            clusters=len(set(clusters[chosen])),
            seeds=(len(a), len(b)),
            interval=paired_interval(a[:, chosen], b[:, chosen], clusters[chosen]),
            published=published,
            by_position=paired.by_position,
        )
