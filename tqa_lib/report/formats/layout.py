"""What a table says to a reader, as plain text in grids. Parentheses mean "published"."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tqa_lib.base.plurals import plural
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.comparisons import MIN_CLUSTERS, MIN_SEEDS, Comparison
from tqa_lib.report.stats.pairing import BY_POSITION
from tqa_lib.report.stats.summary import Cell, Entry, Summary
from tqa_lib.spec.outcomes import Metric

BLANK = "–"
COLUMNS_PER_GRID = 5


@dataclass(frozen=True)
class Line:
    """A label and its cells, with a quieter remark on each of them in `aside`, or none."""

    cells: tuple[str, ...]
    aside: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grid:
    """Sections of lines under one header. Without a title it continues the grid before it."""

    title: str
    header: Line
    sections: Sequence[Sequence[Line]]
    legend: str = ""
    notes: Sequence[str] = field(default_factory=tuple)
    aside_label: str = ""
    """What the asides are, for formats that give them a line of their own."""


def table_grids(summary: Summary) -> list[Grid]:
    """The scores, each row's difference from its parent, and the other columns' verdicts."""
    names = summary.names
    differences: list[Grid] = []
    for column in summary.leading:
        if own := [c for c in summary.comparisons if c.column == column.key]:
            labels = [(names[c.row], f"vs {names[c.parent]}") for c in own]
            title = f"Each row minus its parent: {column.label}"
            grid = difference_grid(summary, title, own, labels)
            by_position = [BY_POSITION] if any(c.by_position for c in own) else []
            said = {note for earlier in differences for note in earlier.notes}
            notes = [note for note in (*grid.notes, *by_position) if note not in said]
            differences.append(replace(grid, notes=notes))
    return score_grids(summary) + differences + _verdict_grids(summary)


def score_grids(summary: Summary) -> list[Grid]:
    """Quoted methods, then baselines, then the trained rows."""
    results = summary.results
    specs = {column.key: number_format(summary, column) for column in summary.columns}
    remarks = dict.fromkeys(remark for entry in summary.entries for remark in entry.remarks)
    marks = {remark: f"[{number}]" for number, remark in enumerate(remarks, 1)}
    seeds = {row.key: len(row.runs) for row in results.rows if row.runs}

    def line(entry: Entry, columns: Sequence[TableColumn]) -> Line:
        cells = [(entry.cells[column.key], specs[column.key]) for column in columns]
        published = ["" if cell.paper is None else f"({cell.paper:{spec}})" for cell, spec in cells]
        if entry.kind == "published":
            return Line((f"{entry.label}, published", *(text or BLANK for text in published)))
        label = entry.label
        if entry.kind == "baseline":
            label += ", computed"
        elif len(set(seeds.values())) > 1 and entry.key in seeds:
            label += f", {plural(seeds[entry.key], 'seed')}"
        label = " ".join([label, *(marks[remark] for remark in entry.remarks)])
        scores = (_score(cell, spec) for cell, spec in cells)
        return Line((label, *scores), ("", *published) if any(published) else ())

    grids = []
    for columns in _batches(summary.columns):
        sizes = [max((e.cells[c.key].n or 0 for e in summary.entries), default=0) for c in columns]
        counts = ("", *(f"n={n:,}" if n else "" for n in sizes)) if any(sizes) else ()
        header = Line(("", *(c.label for c in columns)), counts)
        kinds = filter(None, map(summary.of_kind, ("published", "baseline", "trained")))
        sections = [[line(entry, columns) for entry in entries] for entries in kinds]
        grids.append(Grid("", header, sections, aside_label="published"))
    notes = [f"{mark} {remark}" for remark, mark in marks.items()] + list(summary.notes)
    grids[0] = replace(grids[0], title=results.title, legend=_score_legend(summary, seeds))
    grids[-1] = replace(grids[-1], notes=notes)
    return grids


def difference_grid(
    summary: Summary,
    title: str,
    comparisons: Sequence[Comparison],
    labels: Sequence[tuple[str, str]],
    p_label: str = "Holm p",
) -> Grid:
    """A line for each comparison, under its label and that label's aside."""
    judged = any(comparison.published is not None for comparison in comparisons)
    width = 5 if judged else 4
    lines = []
    for comparison, (label, below) in zip(comparisons, labels, strict=True):
        spec = number_format(summary, summary.column(comparison.column))
        interval, published = comparison.interval, comparison.published
        bounds = detectable = ""
        if interval:
            bounds = f"[{interval.low:+z{spec}}, {interval.high:+z{spec}}]"
            bounds += "*" if min(comparison.seeds) == 1 else ""
            if comparison.verdict == "inconclusive":
                detectable = f"could detect {interval.detectable:{spec}}"
        cells = (
            label,
            f"{comparison.difference:+z{spec}}",
            bounds or BLANK,
            p_value(comparison.p_holm),
            _verdict(comparison),
        )
        aside = (below, "" if published is None else f"({published:+z{spec}})", "", "", detectable)
        lines.append(Line(cells[:width], aside[:width] if any(aside) else ()))
    header = Line(
        ("", "Difference", "95% interval", p_label, "Verdict")[:width],
        ("", "(published)", "", "", textwrap.shorten(f"on {summary.scope}", 22, placeholder="…"))
        if judged
        else (),
    )
    return Grid(title, header, [lines], notes=list(_difference_notes(summary, comparisons)))


def number_format(summary: Summary, column: TableColumn) -> str:
    """Two decimals for percentages; otherwise four digits of the metric's smallest figure."""
    if column.metric.percent:
        return ".2f"
    key = column.key if column.further else summary.headline.key
    cells = (entry.cells[key] for entry in summary.entries)
    sizes = [abs(value) for cell in cells for value in (cell.mean, cell.paper) if value] or [1]
    if min(sizes) < 1e-3 or max(sizes) >= 1e7:
        return ".3e"
    return f".{max(0, 3 - math.floor(math.log10(min(sizes))))}f"


def p_value(p: float | None) -> str:
    if p is None:
        return BLANK
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def data_name(summary: Summary) -> str:
    data = summary.results.data
    return f"{data.name}, {data.split} split" if data.split else data.name


def _score(cell: Cell, spec: str) -> str:
    if cell.mean is None:
        return BLANK
    return f"{cell.mean:z{spec}}" + ("" if cell.std is None else f" ±{cell.std:{spec}}")


def _described(metric: Metric) -> str:
    return f"{metric.name}{' in %' * metric.percent}{', lower is better' * metric.lower_is_better}"


def _score_legend(summary: Summary, seeds: Mapping[str, int]) -> str:
    paper = summary.results.paper
    legend = f"{data_name(summary)}: {'; '.join(_described(c.metric) for c in summary.leading)}"
    comma = ";" if summary.results.metrics else ","
    counts = set(seeds.values())
    if counts == {1}:
        legend += f"{comma} one seed"
    elif counts:
        over = plural(max(counts), "seed") if len(counts) == 1 else "seeds"
        legend += f"{comma} mean ±sd over {over}"
    legend += "."
    if any(cell.paper is not None for entry in summary.entries for cell in entry.cells.values()):
        legend += " Figures in parentheses are published"
        if paper:
            if paper.family and summary.results.data.extent != "official":
                legend += f", for the official {paper.family} {paper.split}".rstrip() + " set"
            elif paper.split not in ("", summary.results.data.split):
                legend += f", for the {paper.split} split"
            legend += f": {paper.citation}"
        legend = legend.rstrip(".") + "."
    return legend


def _difference_notes(summary: Summary, comparisons: Sequence[Comparison]) -> Iterator[str]:
    if any(c.interval and min(c.seeds) == 1 for c in comparisons):
        yield (
            "* A row with one run shows no seed noise, so this interval and p-value leave that"
            " out. If the row's training is random, they overstate the evidence."
        )
    by_seed = [c for c in comparisons if c.method == "seeds"]
    if any(c.interval for c in by_seed):
        yield _welch(summary, by_seed)
    if any(min(c.seeds) == 1 for c in by_seed):
        yield "There is no interval where a row has one seed, which shows nothing of the noise."
    if any(min(c.seeds) > 1 and not c.interval for c in by_seed):
        yield (
            "There is no interval where neither row's figure changes from seed to seed. If"
            " training is random, check that the seed reaches it."
        )
    if any(c.interval is None and c.method != "seeds" for c in comparisons):
        yield "There is no interval where the examples are all of one cluster."
    yield from _needs(comparisons)
    if any(c.verdict for c in comparisons):
        yield (
            "Supported: the interval excludes zero on the published side. Contradicted: it does"
            " not, and rules out an effect as large as the published one. Could detect: the"
            " smallest true difference that this experiment would find about four times in five."
        )
        if not summary.speaks_of_paper:
            yield f"These verdicts speak of {summary.scope}, not of the paper's own experiment."


def _welch(summary: Summary, comparisons: Sequence[Comparison]) -> str:
    labels = ", ".join(dict.fromkeys(summary.column(c.column).label for c in comparisons))
    return f"Rows are compared in {labels} by Welch's t, which counts only the noise of seeds."


def _needs(comparisons: Sequence[Comparison]) -> list[str]:
    withheld = [c for c in comparisons if c.withheld]
    clusters = f" and {MIN_CLUSTERS} independent clusters of examples, such as lessons"
    clusters *= any(c.method != "seeds" for c in withheld)
    return [f"A verdict needs {MIN_SEEDS} seeds in both rows{clusters}."] if withheld else []


def _verdict_grids(summary: Summary) -> list[Grid]:
    others = [
        c
        for c in summary.comparisons
        if summary.column(c.column) not in summary.leading and c.published is not None
    ]
    if not any(comparison.verdict for comparison in others):
        return []
    verdicts = {(c.row, c.column): _verdict(c) for c in others}
    shown = {c.column for c in others}
    grids = []
    for columns in _batches([column for column in summary.columns if column.key in shown]):
        lines = [
            Line((summary.names[row], *(verdicts.get((row, c.key), BLANK) for c in columns)))
            for row in dict.fromkeys(c.row for c in others)
        ]
        grids.append(Grid("", Line(("", *(column.label for column in columns))), [lines]))
    grids[0] = replace(grids[0], title=f"Verdicts on {summary.scope} in the other columns")
    grids[-1] = replace(grids[-1], notes=_needs(others))
    return grids


def _verdict(comparison: Comparison) -> str:
    return comparison.verdict or comparison.withheld or BLANK


def _batches(columns: Sequence[TableColumn]) -> list[Sequence[TableColumn]]:
    return [columns[at : at + COLUMNS_PER_GRID] for at in range(0, len(columns), COLUMNS_PER_GRID)]
