"""The main table: methods down the side, and data sets and metrics along the top."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from tqa_lib.base.plurals import plural
from tqa_lib.report.formats.captions import own_title, subject
from tqa_lib.report.formats.layout import BLANK, TIED, Grid, Line, Style, batches
from tqa_lib.report.formats.numbers import published_format, score_format
from tqa_lib.report.stats.cells import Cell
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.ranking import Rank
from tqa_lib.report.stats.stability import is_one_run
from tqa_lib.report.stats.summary import Entry, Summary
from tqa_lib.spec.outcomes import Metric

_Place = tuple[Summary, TableColumn]
_MOST_VALUES = 10
_MANY = 4
"""A number of seeds that so many rows share is said once."""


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
    copies = False
    for part in table:
        for row in (row for row in part.results.rows if row.runs and not row.computed):
            if is_one_run(row, part.results.metric.name):  # which its remark says
                copies = True
            else:
                seeds.setdefault(row.key, set()).add(len(row.runs))
    counts = set().union(*seeds.values())
    shared = Counter(min(own) for own in seeds.values() if len(own) == 1)
    usual = next((n for n, rows in shared.most_common(1) if rows >= _MANY and n > 1), None)

    def label(entry: Entry) -> str:
        text = entry.label + {"published": ", published", "baseline": ", computed"}.get(
            entry.kind, ""
        )
        own = seeds.get(entry.key)
        if entry.kind == "trained" and len(counts) > 1 and own and own != {usual}:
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
        if not style.typeset:  # a terminal is short of lines, and the labels say which is which
            sections = [sections[0] + sections[1], sections[2]]
        header, groups = _header(shown)
        grid = Grid(
            "", header, list(filter(None, sections)), aside_label="published", groups=groups
        )
        grids.append(grid)
    title = table[0].results.title
    over = _over(counts) or "one run" * copies
    if usual and len(counts) > 1:
        over = f"{_over({usual})} unless a row says otherwise"
    marked = _marks_legend([line for grid in grids for line in grid.lines], style)
    legend = f"{_legend(table, over)}{marked}"
    if style.typeset:  # where each grid may land on a page of its own
        names, later = data_names(table), f"{_subject(table)}, continued."
        grids = [
            replace(g, title=f"{title}, continued", legend=names, caption=later) for g in grids
        ]
    grids[0] = replace(grids[0], title=title, legend=legend, caption=_caption(table, over) + marked)
    notes = [f"{mark} {remark}" for remark, mark in marks.items()]
    grids[-1] = replace(grids[-1], notes=notes + merged(table, [part.notes for part in table]))
    return grids


def with_best_quoted(table: Sequence[Summary]) -> list[Summary]:
    """The table with one of the other methods that a paper quotes, the best on each data set."""

    def figure(part: Summary, entry: Entry) -> float:
        paper = entry.cells[part.headline.key].paper
        return -math.inf if paper is None else part.headline.sign * paper

    quoted = [(part, own) for part in table if (own := part.of_kind("published"))]
    kept = {max(own, key=partial(figure, part)).key for part, own in quoted}
    return [
        replace(p, entries=tuple(e for e in p.entries if e.kind != "published" or e.key in kept))
        for p in table
    ]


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
    if len(table) > _MOST_VALUES and len(names) == 1:
        return f"{len(table)} values of {table[0].setting} ({names.pop()})"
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
    scores, published, warnings = [], [], []
    ranks: list[Rank] = []
    for part, column in places:
        cell = part.entry(entry).cells[column.key]
        spec = score_format(part, column, style)
        scores.append(_score(cell, spec))
        warnings.append(_instability(cell, spec))
        spec = published_format(part, column, style)
        published.append("" if cell.paper is None else f"({cell.paper:{spec}})")
        ranks.append(
            part.ranks.get((entry.kind, entry.key, column.key), "") if style.typeset else ""
        )
    if entry.kind == "published":
        return Line((label, *(text or BLANK for text in published)))
    return Line(
        (label, *scores),
        ("", *published) if any(published) else (),
        ("", *ranks),
        warnings=("", *warnings) if any(warnings) else (),
    )


def _instability(cell: Cell, spec: str) -> str:
    lost = {"collapsed": cell.collapsed, "diverged": cell.diverged}
    said = [f"{len(seeds)} {what}" for what, seeds in lost.items() if seeds]
    if said and cell.median is not None:
        said.append(f"median {cell.median:z{spec}}")
    return ", ".join(said)


def _score(cell: Cell, spec: str) -> str:
    if cell.mean is None:
        return BLANK
    spread = ".1e" if spec.endswith("e") else spec
    return f"{cell.mean:z{spec}}" + (
        "" if cell.std is None or cell.one_run else f" ±{cell.std:{spread}}"
    )


def _described(metric: Metric) -> str:
    return f"{metric.name}{' in %' * metric.percent}{', lower is better' * metric.lower_is_better}"


def _over(seeds: set[int]) -> str:
    if not seeds or seeds == {1}:
        return "one seed" * bool(seeds)
    return f"mean ±sd over {plural(max(seeds), 'seed') if len(seeds) == 1 else 'seeds'}"


def _legend(table: Sequence[Summary], over: str) -> str:
    metrics = dict.fromkeys(_described(c.metric) for part in table for c in part.leading)
    legend = f"{data_names(table)}: {'; '.join(metrics)}"
    legend += f"{';' if len(metrics) > 1 else ','} {over}" * bool(over)
    return " ".join([f"{legend}.", *merged(table, [_source(part) for part in table])])


def _caption(table: Sequence[Summary], over: str) -> str:
    over = over.replace("±sd", "± standard deviation")
    said = f"{own_title(table[0].results)}{_subject(table)}{f', {over}' * bool(over)}."
    return " ".join([said, *merged(table, [_source(part) for part in table])])


def _subject(table: Sequence[Summary]) -> str:
    return subject(table, (column.metric for part in table for column in part.leading))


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


def _marks_legend(lines: Sequence[Line], style: Style) -> str:
    ranks = {rank for line in lines for rank in line.ranks}
    warnings = " ".join(text for line in lines for text in line.warnings) * style.typeset
    tied = f", and {TIED} those not shown to be worse (5% level, Holm's correction)"
    return (
        f" Bold marks the best row{tied * ('tied' in ranks)}." * ("best" in ranks)
        + " Collapsed runs lie far from their row's others, and count in its mean."
        * ("collapsed" in warnings)
        + " Diverged runs count as the worst, and are left out of the mean."
        * ("diverged" in warnings)
    )
