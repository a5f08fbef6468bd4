"""When a row and its parent have had enough seeds. It sees scores at looks, and nothing else."""

import math
from collections.abc import Iterable, Mapping

from scipy.special import ndtr

from tqa_lib.report.results import Reason, RowResults
from tqa_lib.report.stats.boundary import FIRST_LOOK, looks
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import LEVEL, holm
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import line_up
from tqa_lib.report.stats.sequential import Estimate, Look, estimate

HOPELESS = 1 / 8
"""A comparison is given up when its chance of being settled by the last look is below this."""
PATIENCE = 5
"""But not before so many seeds: fewer say too little about the noise."""

Finding = Estimate | Reason | None
"""What a look shows of a comparison: its estimate, why it never will have one, or nothing yet."""


class Stopping:
    """The comparisons of one column, each named by its row.

    They take each look together, since Holm's correction makes each depend on the others.
    """

    def __init__(self, rows: Iterable[str], max_seeds: int, margin: float | None = None) -> None:
        self.seeds = dict.fromkeys(rows, 0)
        """At each comparison's latest look."""
        self.reasons: dict[str, Reason] = {}
        self.estimates: dict[str, Estimate] = {}
        """Each comparison's latest, if it has one."""
        self._max_seeds, self._margin = max_seeds, margin
        self._looks = iter(looks(max_seeds))
        self.next = Look(next(self._looks), max_seeds)

    @property
    def open(self) -> list[str]:
        return [row for row in self.seeds if row not in self.reasons]

    def look(self, findings: Mapping[str, Finding]) -> None:
        """Take the next look, with a finding for each open comparison."""
        seeds, is_last = self.next.seeds, self.next.seeds == self._max_seeds
        for row in self.open:
            self.seeds[row], found = seeds, findings[row]
            self.estimates.pop(row, None)
            if isinstance(found, Estimate):
                self.estimates[row] = found
            elif found and (found != "constant" or seeds >= PATIENCE or is_last):
                self.reasons[row] = found
            elif is_last:
                self.reasons[row] = "failed"
        # One that may have a p-value in the table keeps its place in the family.
        family = {row: 1.0 for row in self.seeds if self.reasons.get(row, "failed") == "failed"}
        family |= {row: found.p for row, found in self.estimates.items()}
        adjusted = zip(family, holm(list(family.values())), strict=True)
        decided = [row for row, p in adjusted if p is not None and p < LEVEL]
        self.reasons |= dict.fromkeys(decided, "decided")
        level = LEVEL / max(len(family) - len(decided), 1)
        for row in self.open:
            if row in self.estimates and (reason := self._reason(self.estimates[row], level)):
                self.reasons[row] = reason
        self.next = Look(next(self._looks, seeds), self._max_seeds)

    def _reason(self, found: Estimate, level: float) -> Reason | None:
        """Why to stop an undecided comparison, which would next be tested at `level`."""
        if self._margin and max(map(abs, found.ends(self._inside))) < self._margin:
            return "within margin"
        if self.next.seeds == self._max_seeds:
            return "max seeds"
        if self.next.seeds < PATIENCE:
            return None
        if not found.plain.standard_error:
            return "constant"
        if self._chance(found, level, self._max_seeds) >= HOPELESS:
            return None
        ever = self._chance(found, level, math.inf) if found.lasting else 1.0
        return "examples" if ever < HOPELESS else "unlikely"

    @property
    def _inside(self) -> float:
        """The level of an interval that must lie within the margin.

        Only one of its ends can be wrong, so this is Bonferroni's correction of one-sided tests.
        """
        return min(LEVEL, 2 * LEVEL / len(self.seeds))

    def _chance(self, found: Estimate, level: float, seeds: float) -> float:
        """That so many seeds would decide it or put it within the margin: its predictive power."""
        spread = max(found.variance(found.seeds) - found.variance(seeds), 0.0) ** 0.5

        def within(bound: float) -> float:
            if not spread:
                return float(abs(found.difference) < bound)
            ends = ((end - found.difference) / spread for end in (bound, -bound))
            return max(float(ndtr(next(ends)) - ndtr(next(ends))), 0.0)

        undecided = found.last_half_width(level, seeds)
        inside = self._margin - found.last_half_width(self._inside, seeds) if self._margin else 0.0
        return 1 - within(undecided) + within(min(inside, undecided))


def finding(row: RowResults, parent: RowResults, column: TableColumn, look: Look) -> Finding:
    """The rows hold the look's seeds and no others."""
    finished = min(len(row.runs), len(parent.runs))
    if look.seeds - finished >= max(FIRST_LOOK, look.seeds / 2):
        return "failed"
    if finished < FIRST_LOOK:
        return None
    sample = line_up([row.runs, parent.runs], column)
    if not sample or pairing(row.runs, parent.runs).refusal:
        return "not comparable"
    found = estimate(sample, sample.rows[0], sample.rows[1], look)
    return found or ("constant" if sample.method == "seeds" else "not comparable")
