"""Every number and remark of a table, computed once for all formats and figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from tqa_lib.base.errors import unknown
from tqa_lib.report.results import BaselineResults, Results, RowResults, Run
from tqa_lib.report.stats.columns import TableColumn, table_columns
from tqa_lib.report.stats.comparisons import Comparison, compare_with_parents
from tqa_lib.report.stats.pairing import REMEDY, any_single, groups_vary, pairing
from tqa_lib.report.stats.samples import common_ids
from tqa_lib.spec.outcomes import Outcomes

OLDER = "older code or inputs"
_LONGEST_CAUSE = 1000


@dataclass(frozen=True)
class Cell:
    """The mean and sample deviation over seeds, of `n` examples each, in the table's unit."""

    mean: float | None = None
    std: float | None = None
    n: int | None = 0
    paper: float | None = None


@dataclass(frozen=True)
class Cost:
    """Seconds for one seed, on average."""

    trial: float
    stages: float
    per_answer: float | None
    hardware: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """A line of the table: a trained row, a computed baseline, or a method that a paper quotes."""

    kind: Literal["trained", "baseline", "published"]
    key: str
    label: str
    cells: Mapping[str, Cell]
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    results: Results
    columns: tuple[TableColumn, ...]
    entries: tuple[Entry, ...]
    comparisons: tuple[Comparison, ...]
    costs: Mapping[str, Cost]
    names: Mapping[str, str]
    """What to call each trained row away from its place in the table, where labels may repeat."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """The notes that a figure must not leave out, in a few words each."""

    @property
    def headline(self) -> TableColumn:
        """The column that the table is judged by: the first metric's over all, else its last."""
        first = [column for column in self.columns if not column.further]
        return next((column for column in first if not column.groups), first[-1])

    @property
    def leading(self) -> list[TableColumn]:
        """A column for each metric."""
        return [self.headline, *(column for column in self.columns if column.further)]

    @property
    def speaks_of_paper(self) -> bool:
        """Whether this is the paper's own experiment: its data, its split and its settings."""
        data, paper = self.results.data, self.results.paper
        same_split = paper is not None and paper.split in ("", data.split)
        return data.extent == "official" and same_split and not self.results.overrides

    @property
    def scope(self) -> str:
        """What the verdicts are verdicts on."""
        if self.speaks_of_paper:
            return "the paper"
        data = self.results.data
        if data.extent != "official":
            return data.name
        return f"{data.name} {data.split}" + (" with overrides" if self.results.overrides else "")

    def column(self, key: str) -> TableColumn:
        for column in self.columns:
            if key in (column.key, column.alias):
                return column
        raise unknown("column", key, [column.key for column in self.columns])

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]


def summarise(results: Results) -> Summary:
    """Compute a table from its trials' outcomes."""
    columns = table_columns(results)

    def cells(outcomes: Sequence[Outcomes], published: Mapping[str, float]) -> dict[str, Cell]:
        return {c.key: _cell(outcomes, c, c.published(published)) for c in columns}

    labels = Counter(row.label for row in results.rows)
    names = {
        row.key: f"{row.label} ({row.key})" if labels[row.label] > 1 else row.label
        for row in results.rows
    }
    quoted = results.paper.others if results.paper else {}
    entries = [Entry("published", name, name, cells([], quoted[name])) for name in quoted]
    entries += [
        Entry("baseline", row.key, row.label, cells([row.outcomes], {}), _older(row))
        for row in results.baselines
    ]
    rows = {row.key: row for row in results.rows}
    known = set().union(*(run.outcomes.ids.tolist() for run in _by_example(results)))
    for row in results.rows:
        remarks = (*_remarks(row, len(known)), *_gaps(row, columns), *_pairing(row, rows))
        scores = cells([run.outcomes for run in row.runs], row.published)
        entries.append(Entry("trained", row.key, row.label, scores, remarks))
    return Summary(
        results=results,
        columns=columns,
        entries=tuple(entries),
        comparisons=compare_with_parents(results, columns),
        costs={row.key: cost(row.runs) for row in results.rows if row.runs},
        names=names,
        notes=tuple(_notes(results, names)),
        warnings=tuple(_warnings(results, names, len(known))),
    )


def cost(runs: Sequence[Run]) -> Cost:
    """What a seed of a row costs. A stage counts in full, whichever other rows share it."""
    answers = [
        run.outcomes.metrics["answer_seconds"] / len(run.outcomes)
        for run in runs
        if "answer_seconds" in run.outcomes.metrics and not run.outcomes.single
    ]
    return Cost(
        trial=fmean(run.seconds for run in runs),
        stages=fmean(sum(run.stage_seconds.values()) for run in runs),
        per_answer=fmean(answers) if answers else None,
        hardware=tuple(sorted({run.hardware for run in runs} - {""})),
    )


def _by_example(results: Results) -> list[Run]:
    return [run for run in results.runs if not run.outcomes.single]


def _cell(outcomes: Sequence[Outcomes], column: TableColumn, paper: float | None) -> Cell:
    values = [value for each in outcomes if (value := column.value(each)) is not None]
    if not values:
        return Cell(paper=paper)
    spread = stdev(values) if len(values) > 1 else None
    examples = max(column.examples(each) or 0 for each in outcomes)
    return Cell(fmean(values), spread, examples or None, paper)


def _by_cause(causes: Mapping[int, str]) -> dict[str, list[str]]:
    seeds = defaultdict(list)
    for seed, cause in sorted(causes.items()):
        short = cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:_LONGEST_CAUSE]}…"
        seeds[short].append(str(seed))
    return seeds


def _older(baseline: BaselineResults) -> tuple[str, ...]:
    cause = baseline.outdated.rstrip(".")
    return (f"It comes from {OLDER}: {cause}.",) if baseline.outdated else ()


def _remarks(row: RowResults, examples: int) -> Iterator[str]:
    if row.caveat:
        yield row.caveat
    for cause, seeds in _by_cause(row.outdated).items():
        subject = f"Seeds {', '.join(seeds)} come" if seeds[1:] else f"Seed {seeds[0]} comes"
        yield f"{subject} from {OLDER}: {cause.rstrip('.')}."
    for cause, seeds in _by_cause(row.missing).items():
        yield f"No result for seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}: {cause}"
    if not row.runs:
        if not row.missing:
            yield "No finished run."
        return
    if any_single(row.runs):
        return
    shared = len(common_ids(row.runs))
    if any(len(run.outcomes) != shared for run in row.runs):
        yield f"Its seeds were scored on different examples, {shared:,} of them in common."
    elif shared != examples:
        yield f"Scored on {shared:,} of the table's {examples:,} examples."


def _gaps(row: RowResults, columns: Sequence[TableColumn]) -> Iterator[str]:
    for column in columns:
        seeds = [str(run.seed) for run in row.runs if column.value(run.outcomes) is None]
        if seeds and column.further:
            which = f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}"
            yield f"No finite {column.label} from {which}, which that column leaves out."


def _pairing(row: RowResults, rows: Mapping[str, RowResults]) -> Iterator[str]:
    if not row.runs or row.parent is None:
        return
    parent = rows.get(row.parent)
    if parent is None or not parent.runs:
        yield f"Not compared: its parent, {row.parent}, has no result in this table."
        return
    runs = row.runs + parent.runs
    if any_single(runs):
        if not all(run.outcomes.single for run in runs):
            yield "Compared with its parent over seeds alone: some runs gave a single score."
        return
    shared = len(common_ids(runs))
    if not shared:
        yield f"Not paired: it has no example in common with its parent, {row.parent}."
        return
    paired = pairing(row.runs, parent.runs)
    if paired.refusal:
        yield (
            f"Not compared with its parent, {row.parent}: their examples have no ids, and seem to"
            f" be different data, as {paired.refusal}. {REMEDY}"
        )
        return
    if paired.doubt:
        yield (
            f"Paired with its parent by position, though {paired.doubt}. If that changes the"
            f" examples, the interval and p-value are wrong. {REMEDY}"
        )
    if groups_vary(row.runs) or groups_vary(parent.runs):
        yield (
            "Compared with its parent over all examples only: they have no ids, and their groups"
            f" differ from seed to seed. {REMEDY}"
        )
    if any(len(run.outcomes) != shared for run in runs):
        yield f"Compared with its parent on the {shared:,} examples that they have in common."


def _notes(results: Results, names: Mapping[str, str]) -> Iterator[str]:
    if results.overrides:
        changes = ", ".join(f"{name}={value}" for name, value in results.overrides.items())
        yield f"Overrides in every row: {changes}"
    yield from _mixed_code(results, names)
    if runs := _by_example(results):
        for baseline in results.baselines:
            if not np.array_equal(np.sort(baseline.outcomes.ids), np.sort(runs[0].outcomes.ids)):
                count = len(baseline.outcomes)
                yield f"{baseline.label} was scored on a different set of {count:,} examples."
    yield from results.notes
    if results.data.note:
        yield results.data.note


def _warnings(results: Results, names: Mapping[str, str], examples: int) -> Iterator[str]:
    if any(each.outdated for each in results.rows) or any(b.outdated for b in results.baselines):
        yield OLDER
    runs = {row.key: row.runs for row in results.rows if row.runs}
    related = [(row.runs, runs[row.parent]) for row in results.rows if row.parent in runs]
    pairings = [pairing(ours, theirs) for ours, theirs in related if ours]
    if any(each.refusal for each in pairings):
        yield "data differ between rows"
    if any(each.doubt and not each.refusal for each in pairings):
        yield "paired by position"
    if results.overrides:
        yield "with overrides"
    if any(_mixed_code(results, names)):
        yield "code versions differ"
    if any(len(run.outcomes) != examples for run in _by_example(results)):
        yield "examples differ between runs"


def _mixed_code(results: Results, names: Mapping[str, str]) -> Iterator[str]:
    versions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in results.rows:
        for code in dict.fromkeys(run.code for run in row.runs):
            versions[row.model][code].append(names[row.key])
    for model, users in versions.items():
        if len(users) > 1:
            parts = [f"{code[:8] or 'unknown'} ({', '.join(rows)})" for code, rows in users.items()]
            yield f"Trained by different versions of {model or 'the'} code: {'; '.join(parts)}."
