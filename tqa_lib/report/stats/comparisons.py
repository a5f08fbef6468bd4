"""Each row against its parent: intervals, Holm's correction and verdicts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tqa_lib.report.results import Reason, Results, RowResults
from tqa_lib.report.stats.columns import TableColumn, headline
from tqa_lib.report.stats.intervals import LEVEL, Interval, holm, p_against_run
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import Method, line_up
from tqa_lib.report.stats.sequential import Estimate, Look, at_last_look, estimate
from tqa_lib.report.stats.verdicts import Claim, Verdict, claim, verdict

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
    estimate: Estimate | None
    claim: Claim | None
    p_holm: float | None = None
    p_size: float | None = None
    """Of the difference being the published one. It is corrected as `p_holm` is."""
    by_position: bool = False
    look: Look | None = None
    """Where it was made, if the seeds were not fixed."""
    stopped: Reason | None = None
    """Why it has no more seeds, in the column that decided that."""
    limited_by: Literal["seeds", "examples"] | None = None
    """What it would take more of, if it is undecided and its seeds were fixed."""
    more_seeds: int | None = None

    @property
    def interval(self) -> Interval | None:
        return self.estimate.interval if self.estimate else None

    @property
    def published(self) -> float | None:
        return self.claim.difference if self.claim else None

    @property
    def withheld(self) -> str:
        """Why a published difference has no verdict, or ""."""
        if self.published is None:
            return ""
        if min(self.seeds) < MIN_SEEDS:
            return "too few seeds"
        # Few clusters can make an interval too narrow. One that decides nothing misleads nobody.
        decides = any(p is None or p < LEVEL for p in (self.p_holm, self.p_size))
        if self.clusters is not None and self.clusters < MIN_CLUSTERS and decides:
            return "too few clusters"
        return "" if self.interval else "no interval"

    @property
    def verdict(self) -> Verdict | None:
        if not self.claim or self.p_holm is None or self.p_size is None or self.withheld:
            return None
        return verdict(self.claim, self.difference, self.p_holm, self.p_size)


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
        family = {at: c for at, c in enumerate(comparisons) if c.column == column.key}
        zero = holm([c.interval.p if c.interval else None for c in family.values()])
        size = holm([c.p_size for c in family.values()])
        undecided = sum(p is not None and p >= LEVEL for p in zero)
        for at, p_holm, p_size in zip(family, zero, size, strict=True):
            comparisons[at] = replace(family[at], p_holm=p_holm, p_size=p_size)
            if p_holm is None or p_holm >= LEVEL:
                comparisons[at] = _undecided(comparisons[at], LEVEL / max(undecided, 1))
            elif family[at].stopped in ("unlikely", "examples", "max seeds"):  # among more rows
                comparisons[at] = replace(comparisons[at], stopped="decided")
    return tuple(comparisons)


def _undecided(comparison: Comparison, level: float) -> Comparison:
    found = comparison.estimate
    if comparison.stopped == "decided":  # among fewer rows
        return replace(comparison, stopped="unfinished")
    if comparison.look or not found or not found.plain.standard_error or found.seeds == 1:
        return comparison
    if found.needs_examples(level):
        return replace(comparison, limited_by="examples")
    needed = found.seeds_needed(level)
    return replace(comparison, limited_by="seeds", more_seeds=needed and needed - found.seeds)


def _compare(
    row: RowResults, parent: RowResults, columns: Sequence[TableColumn]
) -> Iterator[Comparison]:
    stop = row.stop if row.stop and row.stop.reason != "reference" else None
    runs, look = at_last_look([row, parent], stop.compared if stop else math.inf)
    paired = pairing(row.runs, parent.runs)
    if paired.refusal or not all(runs):
        return
    stopped: Reason | None = None
    if stop and look:
        stopped = stop.reason if look.seeds == stop.compared else "unfinished"
    for column in columns:
        if not (sample := line_up(runs, column)):
            continue
        a, b = map(sample.by_seed, sample.rows)
        found = estimate(sample, sample.rows[0], sample.rows[1], look)
        claimed, p_size = claim(row, parent, column, columns), None
        if found and claimed and min(len(a), len(b)) >= MIN_SEEDS:
            p_size = found.corrected(p_against_run(found.plain, claimed.difference, a, b))
        examples, clusters = sample.size
        yield Comparison(
            row=row.key,
            parent=parent.key,
            column=column.key,
            difference=float(a.mean() - b.mean()),
            method=sample.method,
            examples=examples,
            clusters=clusters,
            seeds=(len(a), len(b)),
            estimate=found,
            claim=claimed,
            p_size=p_size,
            by_position=paired.by_position and sample.method != "seeds",
            look=look,
            stopped=stopped if column == headline(columns) else None,
        )
