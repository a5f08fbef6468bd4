"""Each column's best row, and the rows that cannot be told from it."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from tqa_lib.report.results import RowResults
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import LEVEL, holm
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import line_up
from tqa_lib.report.stats.sequential import at_last_look, estimate

Rank = Literal["best", "tied", ""]


def ranks(rows: Sequence[RowResults], column: TableColumn) -> list[Rank]:
    """A row is "tied" unless it is shown to be worse, after Holm's correction over those tests."""
    sign = -1 if column.metric.lower_is_better else 1
    means = {}
    for at, row in enumerate(rows):
        if row.caveat.startswith("Not a result"):
            continue
        if values := [v for run in row.runs if (v := column.value(run.outcomes)) is not None]:
            means[at] = sign * fmean(values)
    found: list[Rank] = [""] * len(rows)
    if len(means) < 2:
        return found
    best = max(means, key=means.__getitem__)
    others = [at for at in means if not math.isclose(means[at], means[best], rel_tol=1e-12)]
    for at in means:
        found[at] = "best"
    for at, p in zip(
        others, holm([_p(rows[at], rows[best], column) for at in others]), strict=True
    ):
        found[at] = "tied" if p is None or p >= LEVEL else ""
    return found


def _p(row: RowResults, best: RowResults, column: TableColumn) -> float | None:
    if pairing(row.runs, best.runs).refusal:
        return None
    runs, look = at_last_look([row, best])
    if not all(runs) or not (sample := line_up(runs, column)):
        return None
    found = estimate(sample, sample.rows[0], sample.rows[1], look)
    if not found or (look and found.difference * (-1) ** column.metric.lower_is_better > 0):
        return None  # on the seeds that both have, the order may be another
    return found.interval.p
