"""A table's columns: which metric each shows, and over which examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tqa_lib.report.results import Results
from tqa_lib.spec.data import Column
from tqa_lib.spec.outcomes import Metric, Outcomes


@dataclass(frozen=True)
class TableColumn:
    """The first metric over some groups of examples or over all, or a further metric."""

    key: str
    label: str
    metric: Metric
    groups: tuple[str, ...] = ()
    further: bool = False
    """Whether its values are in `Outcomes.metrics`."""
    alias: str = ""
    """Another key that finds it."""

    def value(self, outcomes: Outcomes) -> float | None:
        """A trial's figure in the table's unit, if it has a finite one."""
        if self.further:
            value = outcomes.metrics.get(self.metric.name, math.nan)
            return self.metric.scale * value if math.isfinite(value) else None
        scores = outcomes.scores[outcomes.within(self.groups)]
        return float((self.metric.scale * scores).mean()) if len(scores) else None

    def examples(self, outcomes: Outcomes) -> int | None:
        """How many examples that figure is over, if the trial says."""
        if self.further or outcomes.single:
            return None
        return int(outcomes.within(self.groups).sum())

    def published(self, figures: Mapping[str, float]) -> float | None:
        return figures.get(self.key, figures.get(self.alias))


def table_columns(results: Results) -> tuple[TableColumn, ...]:
    """The first metric's columns, then one for each further metric."""
    scored = [run.outcomes for run in results.runs] + [row.outcomes for row in results.baselines]
    single = bool(results.runs) and all(run.outcomes.single for run in results.runs)
    declared = results.data.columns or _by_group(scored)
    if single:
        declared = tuple(c for c in declared if not c.groups) or (Column("all", "All"),)
    first = [TableColumn(c.key, c.label, results.metric, c.groups) for c in declared]
    taken = {column.key for column in first}
    further = [
        TableColumn(m.name + " (metric)" * (m.name in taken), m.name, m, further=True)
        for m in results.metrics
    ]
    if single or further:
        name = results.metric.name
        alias = "" if name in taken else name
        first = [c if c.groups else replace(c, label=name, alias=alias) for c in first]
    return (*first, *further)


def _by_group(scored: Sequence[Outcomes]) -> tuple[Column, ...]:
    groups = sorted(set().union(*(outcomes.groups.tolist() for outcomes in scored)))
    if len(groups) == 1:
        groups = []
    named = [Column("all (group)" if g == "all" else g, g, (g,)) for g in groups if g]
    return (*named, Column("all", "All"))
