"""Any two rows, of any studies, by the statistics of a table and with what each costs."""

from dataclasses import dataclass, replace

from tqa_lib.base.errors import InputError
from tqa_lib.report.formats.layout import BLANK, Grid, Line, difference_grid, score_grids
from tqa_lib.report.formats.render import render_summary
from tqa_lib.report.formats.text import one_line
from tqa_lib.report.results import Results, RowResults, Run
from tqa_lib.report.stats.pairing import BY_POSITION, REMEDY, any_single, pairing
from tqa_lib.report.stats.samples import common_ids, restrict
from tqa_lib.report.stats.summary import Summary, cost, summarise


@dataclass(frozen=True)
class Side:
    """A row, and the study that it is taken from."""

    results: Results
    row: RowResults

    @property
    def name(self) -> str:
        return f"{self.results.name}:{self.row.key}"


def sides(results: Results) -> dict[str, Side]:
    """What can be compared in a study, by key: its baselines and its trained rows."""
    baselines = [
        RowResults(
            row.key, row.label, (Run(row.key, 0, row.outcomes, outdated=row.outdated),), row.key
        )
        for row in results.baselines
    ]
    return {row.key: Side(results, row) for row in (*baselines, *results.rows)}


def render_pair(a: Side, b: Side, format: str) -> str:
    """`a` minus `b`, on the examples that both were scored on."""
    summary = summarise(_pair(a, b))
    # The time to answer was measured on all of a row's examples, shared or not.
    rows = zip(summary.results.rows, (a, b), strict=True)
    costs = {row.key: cost(side.row.runs) for row, side in rows}
    return render_summary(replace(summary, costs=costs), format, _grids)


def _pair(a: Side, b: Side) -> Results:
    _check(a, b)
    both = a.row.runs + b.row.runs
    ids = common_ids(both)
    whole = any_single(both) or all(len(run.outcomes) == len(ids) for run in both)
    if not whole and not len(ids):
        raise InputError(f"{a.name} and {b.name} have no example in common")
    keys = (a.name, b.name) if a.name != b.name else (f"{a.name} (A)", f"{b.name} (B)")
    papers = {side.results.paper and side.results.paper.citation for side in (a, b)}
    paper = a.results.paper if len(papers) == 1 else None
    same_overrides = a.results.overrides == b.results.overrides
    # Published figures describe a pair only if one source ran both rows alike, on every example.
    as_published = len(papers) == 1 and same_overrides and whole
    notes = _position_notes(a, b)
    rows = []
    for side, key, parent in zip((a, b), keys, (keys[1], None), strict=True):
        scored = max(len(run.outcomes) for run in side.row.runs)
        if not whole and scored != len(ids):
            notes.append(
                f"All scores are on the {len(ids):,} examples that both rows have;"
                f" {key} was scored on {scored:,}."
            )
        if side.results.overrides and not same_overrides:
            changes = ", ".join(f"{name}={value}" for name, value in side.results.overrides.items())
            notes.append(f"Overrides in {key}: {changes}")
        notes += side.results.notes
        runs = side.row.runs
        if not whole:
            runs = tuple(replace(run, outcomes=restrict(run.outcomes, ids)) for run in runs)
        published = side.row.published if as_published else {}
        label = key if side.row.label == side.row.key else f"{side.row.label} ({key})"
        rows.append(
            replace(side.row, key=key, label=label, runs=runs, parent=parent, published=published)
        )
    return Results(
        name="compare",
        title=f"{keys[0]} against {keys[1]}",
        data=a.results.data,
        metric=a.results.metric,
        rows=tuple(rows),
        paper=paper and replace(paper, others={}),
        overrides=a.results.overrides if same_overrides else {},
        notes=tuple(dict.fromkeys(notes)),
        # A figure about a whole trial cannot be cut down to the examples in common.
        metrics=tuple(m for m in a.results.metrics if whole and m in b.results.metrics),
    )


def _position_notes(a: Side, b: Side) -> list[str]:
    """Refuse to pair different data by position, and say so where nothing shows it is the same."""
    paired = pairing(a.row.runs, b.row.runs)
    if paired.refusal:
        raise InputError(
            f"{a.name} and {b.name} cannot be paired: their examples have no ids, and seem to be"
            f" different data, as {paired.refusal}. {REMEDY}"
        )
    # A doubt is already among the row's own remarks.
    return [BY_POSITION] if paired.by_position and not paired.doubt else []


def _check(a: Side, b: Side) -> None:
    for side in (a, b):
        if not side.row.runs:
            causes = one_line("; ".join(dict.fromkeys(side.row.missing.values())))
            raise InputError(f"{side.name} has no finished run{causes and ': '}{causes}")
    first, second = a.results.data, b.results.data
    if (first.fingerprint, first.split) != (second.fingerprint, second.split):
        ours, theirs = (f"{d.name} ({d.fingerprint[:8]}), {d.split} split" for d in (first, second))
        raise InputError(
            f"{a.name} was scored on {ours}, and {b.name} on {theirs}. Rows can be paired only"
            " on the same data and split; --data and --split choose among stored results"
        )
    if a.results.metric != b.results.metric:
        raise InputError(
            f"{a.name} and {b.name} measure different things: {a.results.metric} and"
            f" {b.results.metric}"
        )


def _grids(summary: Summary) -> list[Grid]:
    a, b = summary.results.rows
    columns = {column.key: column.label for column in summary.columns}
    labels = [(columns[comparison.column], "") for comparison in summary.comparisons]
    title = f"{a.key} minus {b.key}"
    differences = difference_grid(summary, title, summary.comparisons, labels, p_label="p")
    width = 3 if any_single(a.runs + b.runs) else 4
    lines = [
        Line((key, *map(_duration, (spent.trial, spent.stages, spent.per_answer)))[:width])
        for key, spent in summary.costs.items()
    ]
    header = Line(("", "Training and scoring", "Stages before it", "Answering one example")[:width])
    notes = [
        f"{key} ran on {' and '.join(spent.hardware)}."
        for key, spent in summary.costs.items()
        if spent.hardware
    ]
    return [
        *score_grids(summary),
        differences,
        Grid("Time for one seed", header, [lines], "", notes),
    ]


def _duration(seconds: float | None) -> str:
    if not seconds:
        return BLANK
    for unit, size in (("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.3g} ms"
