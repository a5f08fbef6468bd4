"""Each row against its parent: intervals, Holm's correction and verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tqa_lib.report.results import Results, RowResults
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import Interval, Verdict, holm, verdict
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import Method, line_up

MIN_SEEDS = 3
MIN_CLUSTERS = 20


@dataclass(frozen=True)
class Comparison:
    """A row minus its parent in one column, in the table's unit."""

    row: str
    parent: str
    column: str
    difference: float
    method: Method
    examples: int | None
    clusters: int | None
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
        if self.clusters is not None and self.clusters < MIN_CLUSTERS:
            return "too few clusters"
        return "" if self.interval else "seeds do not vary"

    @property
    def verdict(self) -> Verdict | None:
        if self.published is None or self.interval is None or self.withheld:
            return None
        return verdict(self.interval, self.published)


def compare_with_parents(
    results: Results, columns: Sequence[TableColumn]
) -> tuple[Comparison, ...]:
    """Every comparison that can be made. Those of one column are one family for Holm."""
    rows = {row.key: row for row in results.rows if row.runs}
    comparisons = [
        comparison
        for row in rows.values()
        if row.parent in rows
        for comparison in _compare(row, rows[row.parent], columns)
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


def _compare(
    row: RowResults, parent: RowResults, columns: Sequence[TableColumn]
) -> Iterator[Comparison]:
    paired = pairing(row.runs, parent.runs)
    if paired.refusal:
        return
    for column in columns:
        if not (sample := line_up([row.runs, parent.runs], column)):
            continue
        a, b = sample.rows
        ours, theirs = column.published(row.published), column.published(parent.published)
        examples, clusters = sample.size
        yield Comparison(
            row=row.key,
            parent=parent.key,
            column=column.key,
            difference=float(sample.by_seed(a).mean() - sample.by_seed(b).mean()),
            method=sample.method,
            examples=examples,
            clusters=clusters,
            seeds=(len(a), len(b)),
            interval=sample.interval(a, b),
            published=None if ours is None or theirs is None else float(f"{ours - theirs:.10g}"),
            by_position=paired.by_position and sample.method != "seeds",
        )
