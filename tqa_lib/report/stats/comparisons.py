"""Each row against its parent: the finding, the difference of the means, and a paper's verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tqa_lib.report.results import Reason, Results, RowResults
from tqa_lib.report.stats.columns import TableColumn, headline
from tqa_lib.report.stats.findings import SHOWN, Decision, Evidence, Finding, decide, evidence
from tqa_lib.report.stats.intervals import LEVEL, Interval, holm, p_against_run
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import Method
from tqa_lib.report.stats.sequential import Look, at_last_look
from tqa_lib.report.stats.stopping import SETTLED
from tqa_lib.report.stats.verdicts import Claim, Verdict, claim, verdict

MIN_SEEDS = 3
MIN_CLUSTERS = 20


@dataclass(frozen=True)
class Comparison:
    """A row against its parent in one column. Figures are the row's minus the parent's."""

    row: str
    parent: str
    column: str
    evidence: Evidence = field(compare=False)
    claim: Claim | None
    decision: Decision = field(default_factory=Decision)
    p_holm: float | None = None
    """Of the means being equal."""
    p_size: float | None = None
    """Of their difference being the published one. It is corrected as `p_holm` is."""
    by_position: bool = False
    stopped: Reason | None = None
    """Why it has no more seeds, in the column that decided that."""
    margin: float | None = None

    @property
    def finding(self) -> Finding:
        return self.decision.finding

    @property
    def p_finding(self) -> float | None:
        return self.decision.p

    @property
    def no_worse(self) -> bool:
        return self.decision.no_worse

    @property
    def chance(self) -> float | None:
        """That a run of the row beats one of its parent."""
        return self.evidence.leads[0].chance

    @property
    def difference(self) -> float | None:
        """Of the finished seeds' means, if both rows have any."""
        a, b = map(self.evidence.sample.by_seed, self.evidence.sample.rows)
        return float(a.mean() - b.mean()) if len(a) and len(b) else None

    @property
    def of_medians(self) -> float | None:
        """The same for their medians."""
        a, b = map(self.evidence.sample.by_seed, self.evidence.sample.rows)
        return float(np.median(a) - np.median(b)) if len(a) and len(b) else None

    @property
    def interval(self) -> Interval | None:
        return means.interval if (means := self.evidence.means) else None

    @property
    def detectable(self) -> float | None:
        found = self.evidence.leads[0].estimate
        return found.detectable(self.decision.level) if found and self.interval else None

    @property
    def method(self) -> Method:
        return self.evidence.sample.method

    @property
    def examples(self) -> int | None:
        return self.evidence.sample.size[0]

    @property
    def clusters(self) -> int | None:
        return self.evidence.sample.size[1]

    @property
    def seeds(self) -> tuple[int, int]:
        """Each row's finished runs. Copies of one run count once."""
        rows = zip(self.evidence.sample.rows, self.evidence.seeds, strict=True)
        ours, theirs = (1 if own.kind == "repeated" else len(lines) for lines, own in rows)
        return ours, theirs

    @property
    def seed_noise(self) -> bool:
        """Whether its interval counts the noise of seeds in full. A baseline has none to count."""
        rows = zip(self.seeds, self.evidence.seeds, strict=True)
        return all(runs > 1 or own.kind == "computed" for runs, own in rows)

    @property
    def look(self) -> Look | None:
        """Where it was made, if the seeds were not fixed."""
        return self.evidence.look

    @property
    def limited_by(self) -> Literal["seeds", "examples"] | None:
        """What it would take more of, if it is unclear and its seeds were fixed."""
        found = self.evidence.leads[0].estimate
        if self.finding != "unclear" or self.look or min(self.seeds) < 2 or not self.interval:
            return None
        if not found or not found.plain.standard_error:
            return None
        return "examples" if found.needs_examples(self.decision.level) else "seeds"

    @property
    def more_seeds(self) -> int | None:
        if self.limited_by != "seeds" or not (found := self.evidence.leads[0].estimate):
            return None
        return (needed := found.seeds_needed(self.decision.level)) and needed - found.seeds

    @property
    def published(self) -> float | None:
        return self.claim.difference if self.claim else None

    @property
    def withheld(self) -> str:
        """Why a published difference has no verdict, or ""."""
        if self.published is None:
            return ""
        if self.finding in ("incomplete", "identical"):
            return "seeds failed" if self.finding == "incomplete" else "identical runs"
        rows = zip(self.evidence.sample.rows, self.evidence.seeds, strict=True)
        if min(len(lines) + own.diverged for lines, own in rows) < MIN_SEEDS:
            return "too few seeds"
        # Few clusters can make an interval too narrow. One that decides nothing misleads nobody.
        decides = self.p_finding is None or min(self.p_finding, self._p_size) < LEVEL
        if self.examples and (self.clusters or 0) < MIN_CLUSTERS and decides:
            return "too few clusters"
        return "no interval" if self.p_finding is None else ""

    @property
    def verdict(self) -> Verdict | None:
        if not self.claim or self.withheld:
            return None
        direction = {"better": 1, "worse": -1}.get(self.finding, 0) * self.evidence.sign
        return verdict(self.claim, self.difference or 0.0, direction, self._p_size)

    @property
    def _p_size(self) -> float:
        return 1.0 if self.p_size is None else self.p_size


def compare_with_parents(
    results: Results, columns: Sequence[TableColumn]
) -> tuple[Comparison, ...]:
    """Every comparison that can be made. Those of one column are one family for Holm."""
    rows = {row.key: row for row in results.rows}
    comparisons = [
        comparison
        for row in rows.values()
        if row.parent in rows
        for comparison in _compare(row, rows[row.parent], columns, results.metric.name)
    ]
    for column in columns:
        family = {at: c for at, c in enumerate(comparisons) if c.column == column.key}
        margin = min((c.margin for c in family.values() if c.margin), default=None)
        decisions = decide([c.evidence for c in family.values()], margin)
        zero = holm([c.interval.p if c.interval else None for c in family.values()])
        size = holm([c.p_size for c in family.values()])
        for at, decision, p_holm, p_size in zip(family, decisions, zero, size, strict=True):
            stopped = _stopped(family[at].stopped, decision.finding)
            comparisons[at] = replace(
                family[at], decision=decision, p_holm=p_holm, p_size=p_size, stopped=stopped
            )
    return tuple(comparisons)


def _stopped(reason: Reason | None, finding: Finding) -> Reason | None:
    """The sweep's own reason may be for other rows than the table has, or an earlier release's."""
    if reason is None or (reason == "unfinished" and finding not in SHOWN.values()):
        return reason
    return SETTLED.get(finding, "unfinished" if reason in SETTLED.values() else reason)


def _compare(
    row: RowResults, parent: RowResults, columns: Sequence[TableColumn], metric: str
) -> Iterator[Comparison]:
    stop = row.stop if row.stop and row.stop.reason != "reference" else None
    (ours, theirs), look = at_last_look([row, parent], stop.compared if stop else math.inf)
    paired = pairing(row.runs, parent.runs)
    if paired.refusal:
        return
    stopped: Reason | None = None
    if stop and look:
        stopped = stop.reason if look.seeds == stop.compared else "unfinished"
    for column in columns:
        if not (found := evidence(ours, theirs, column, look, metric)):
            continue
        a, b = map(found.sample.by_seed, found.sample.rows)
        claimed, p_size = claim(row, parent, column, columns), None
        if claimed and found.means and min(len(a), len(b)) >= MIN_SEEDS and not found.has_failed:
            plain = p_against_run(found.means.plain, claimed.difference, a, b)
            p_size = found.means.corrected(plain)
        decides = column == headline(columns)
        yield Comparison(
            row=row.key,
            parent=parent.key,
            column=column.key,
            evidence=found,
            claim=claimed,
            p_size=p_size,
            by_position=paired.by_position and bool(found.sample.size[0]),
            stopped=stopped if decides else None,
            margin=row.stop.margin if row.stop and decides else None,
        )
