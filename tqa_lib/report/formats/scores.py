"""The main table: methods down the side, and data sets and metrics along the top."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tqa_lib.base.plurals import plural
from tqa_lib.report.formats.layout import BLANK, TIED, Grid, Line, Style, batches
from tqa_lib.report.formats.numbers import published_format, score_format
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.ranking import Rank
from tqa_lib.report.stats.summary import Cell, Entry, Summary
from tqa_lib.spec.outcomes import Metric

_Place = tuple[Summary, TableColumn]


def score_grids(table: Sequence[Summary], style: Style) -> list[Grid]:
    """Quoted methods, then baselines, then the trained rows."""
    entries = {(e.kind, e.key): e for part in table for e in part.entries}.values()
    remarks = {
        (entry.kind, entry.key): merged(table, [part.entry(entry).remarks for part in table])
        for entry in entries
    }
    said = dict.fromkeys(remark for own in remarks.values() for remark in own)
    marks = {remark: f"[{number}]" for number, remark in enumerate(said, 1)}
    seeds: dict[str, set[int]] = {}
    for row in (row for part in table for row in part.results.rows if row.runs):
        seeds.setdefault(row.key, set()).add(len(row.runs))
    counts = set().union(*seeds.values())

    def label(entry: Entry) -> str:
        text = entry.label + {"published": ", published", "baseline": ", computed"}.get(
            entry.kind, ""
        )
        if entry.kind == "trained" and len(counts) > 1 and (own := seeds.get(entry.key)):
            text += f", {f'{min(own)} to ' * (len(own) > 1)}{plural(max(own), 'seed')}"
        return " ".join([text, *(marks[remark] for remark in remarks[entry.kind, entry.key])])

    places = [(part, column) for part in table for column in part.columns]
    grids = []
    for batch in batches([part.value for part, _ in places], style.columns):
        shown = places[batch.start : batch.stop]
        sections = [
            [_line(label(entry), entry, shown, style) for entry in entries if entry.kind == kind]
            for kind in ("published", "baseline", "trained")
        ]
        header, groups = _header(shown)
        grid = Grid(
            "", header, list(filter(None, sections)), aside_label="published", groups=groups
        )
        grids.append(grid)
    title = table[0].results.title
    legend = _legend(table, counts) + _ranks_legend([line for g in grids for line in g.lines])
    if style.typeset:  # where each grid may land on a page of its own
        grids = [replace(g, title=f"{title}, continued", legend=data_names(table)) for g in grids]
    grids[0] = replace(grids[0], title=title, legend=legend)
    notes = [f"{mark} {remark}" for remark, mark in marks.items()]
    grids[-1] = replace(grids[-1], notes=notes + merged(table, [part.notes for part in table]))
    return grids


def merged(table: Sequence[Summary], notes: Sequence[Iterable[str]]) -> list[str]:
    """Each part's notes as one list, in which a note names its parts unless all of them have it."""
    where: dict[str, list[str]] = {}
    for part, own in zip(table, notes, strict=True):
        for note in dict.fromkeys(own):
            where.setdefault(note, []).append(part.value)
    return [
        note if len(values) == len(table) else f"{', '.join(values)}: {note}"
        for note, values in where.items()
    ]


def data_names(table: Sequence[Summary]) -> str:
    names = {replace(part, setting="").data_name for part in table}
    if len(table) > 1 and len(names) == 1:
        return f"{table[0].setting}={', '.join(part.value for part in table)} ({names.pop()})"
    return "; ".join(part.data_name for part in table)


def _header(places: Sequence[_Place]) -> tuple[Line, tuple[str, ...]]:
    sizes = [max((e.cells[c.key].n or 0 for e in part.entries), default=0) for part, c in places]
    counts = ("", *(f"n={n:,}" if n else "" for n in sizes)) if any(sizes) else ()
    labels = ("", *(column.label for _, column in places))
    values = ("", *(part.value for part, _ in places))
    if not any(values):
        return Line(labels, counts), ()
    if all(len(part.columns) == 1 for part, _ in places):  # the legend names the one metric
        return Line(values, counts), ()
    return Line(labels, counts), values


def _line(label: str, entry: Entry, places: Sequence[_Place], style: Style) -> Line:
    scores, published = [], []
    ranks: list[Rank] = []
    for part, column in places:
        cell = part.entry(entry).cells[column.key]
        scores.append(_score(cell, score_format(part, column, style)))
        spec = published_format(part, column, style)
        published.append("" if cell.paper is None else f"({cell.paper:{spec}})")
        ranks.append(
            part.ranks.get((entry.kind, entry.key, column.key), "") if style.typeset else ""
        )
    if entry.kind == "published":
        return Line((label, *(text or BLANK for text in published)))
    return Line((label, *scores), ("", *published) if any(published) else (), ("", *ranks))


def _score(cell: Cell, spec: str) -> str:
    if cell.mean is None:
        return BLANK
    spread = ".1e" if spec.endswith("e") else spec
    return f"{cell.mean:z{spec}}" + ("" if cell.std is None else f" ±{cell.std:{spread}}")


def _described(metric: Metric) -> str:
    return f"{metric.name}{' in %' * metric.percent}{', lower is better' * metric.lower_is_better}"


def _legend(table: Sequence[Summary], seeds: set[int]) -> str:
    metrics = dict.fromkeys(_described(c.metric) for part in table for c in part.leading)
    legend = f"{data_names(table)}: {'; '.join(metrics)}"
    comma = ";" if len(metrics) > 1 else ","
    if seeds == {1}:
        legend += f"{comma} one seed"
    elif seeds:
        legend += (
            f"{comma} mean ±sd over {plural(max(seeds), 'seed') if len(seeds) == 1 else 'seeds'}"
        )
    return " ".join([f"{legend}.", *merged(table, [_source(part) for part in table])])


def _source(summary: Summary) -> list[str]:
    if all(cell.paper is None for entry in summary.entries for cell in entry.cells.values()):
        return []
    source, data = "Figures in parentheses are published", summary.results.data
    if paper := summary.results.paper:
        if paper.family and data.extent != "official":
            source += f", for the official {paper.family} {paper.split}".rstrip() + " set"
        elif paper.split not in ("", data.split):
            source += f", for the {paper.split} split"
        source += f": {paper.citation}"
    return [source.rstrip(".") + "."]


def _ranks_legend(lines: Sequence[Line]) -> str:
    ranks = {rank for line in lines for rank in line.ranks}
    tied = f" {TIED} cannot be told from the best, at 5% with Holm's correction within the column."
    return " Bold is the best that was measured." * ("best" in ranks) + tied * ("tied" in ranks)
