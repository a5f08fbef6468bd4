"""The short answer under a table: one line for each comparison, effect and pooled finding."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tqa_lib.report.formats.captions import subject
from tqa_lib.report.formats.layout import BLANK, Grid, Line, Style
from tqa_lib.report.formats.numbers import ONE_RUN, estimate_cells, estimate_format, full_format
from tqa_lib.report.formats.seeds import limit_notes
from tqa_lib.report.formats.sentences import (
    effect_name,
    is_typical_only,
    row_names,
    unstable,
    why_unclear,
)
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.comparisons import Comparison
from tqa_lib.report.stats.pairing import BY_POSITION
from tqa_lib.report.stats.pooling import pooled
from tqa_lib.report.stats.summary import Summary

_MOST_PARTS = 3
"""With more data sets than this, only the pooled findings are shown."""
_METHOD = (
    "Better and worse refer to a typical run (t-test confirmed on ranks, 5% level, Holm's"
    " correction)."
)
_NEVER_REACHED = (
    "Identical: every seed gave the parent's exact score, so the change probably never reached the"
    " training."
)


def finding_grids(table: Sequence[Summary], style: Style) -> list[Grid]:
    """Over all data sets, and then for each data set and metric."""
    grids = pooled_grids(table)
    for part in table if len(table) <= _MOST_PARTS or not grids else ():
        for column in part.leading:
            grids += [*_against_parents(part, column, style), *_effects(part, column, style)]
    return grids


def finding_notes(table: Sequence[Summary], grids: Sequence[Grid]) -> list[str]:
    """Those without which a line of `grids` would be misread."""
    cells = {cell for grid in grids for line in grid.lines for cell in line.cells[1:]}
    notes = [ONE_RUN] * any(cell.endswith("]*") for cell in cells)
    notes += [_NEVER_REACHED] * ("identical" in cells)
    notes += unstable(table) if len(table) > _MOST_PARTS else ()
    notes += [BY_POSITION] * any(each.by_position for part in table for each in part.comparisons)
    return [*notes, *dict.fromkeys(note for part in table for note in limit_notes(part))]


def pooled_grids(table: Sequence[Summary]) -> list[Grid]:
    names = row_names(table)
    found, grids = pooled(table), []
    for metric in dict.fromkeys(each.metric for each in found):
        own = [each for each in found if each.metric == metric]
        part, column = next((p, c) for p in table for c in p.leading if c.metric.name == metric)
        spec = full_format(part, column)
        parent, labels = _labels(names, [(each.row, each.parent) for each in own])
        lines = [
            Line(
                (
                    label,
                    each.finding,
                    *map(str, (each.wins, each.ties, each.losses)),
                    BLANK if each.chance is None else f"{each.chance:.0%}",
                    *(BLANK if x is None else f"{x:z{spec}}" for x in (each.iqm, each.parent_iqm)),
                )
            )
            for each, label in zip(own, labels, strict=True)
        ]
        header = ("", "Finding", "Wins", "Ties", "Losses", "Run wins", "IQM", "Parent's")
        title = f"Against {parent}, over {len(table)} values of {part.setting}: {_metric(column)}"
        legend = (
            "Run wins: the chance that a run beats one of the parent. IQM: the interquartile mean."
        )
        caption = (
            f"{subject(table, [column.metric])}, pooled and compared with {parent}. Wins and losses"
            f" count the values of {part.setting} at which a row is better or worse. {legend}"
            " Better and worse refer to a typical run (5% level, Holm's correction)."
        )
        grids.append(Grid(title, Line(header), [lines], legend=legend, caption=caption))
    return grids


def heading(summary: Summary, column: TableColumn) -> str:
    what = f"{_metric(column)}, {column.label}" if column.groups else _metric(column)
    return f"{summary.value}, {what}" if summary.value else what


def _metric(column: TableColumn) -> str:
    return column.metric.name + ", lower is better" * column.metric.lower_is_better


def _labels(names: dict[str, str], pairs: Sequence[tuple[str, str]]) -> tuple[str, list[str]]:
    """The usual parent's name, and each row's label, which names its parent if another."""
    [(usual, _)] = Counter(parent for _, parent in pairs).most_common(1)
    return names[usual], [names[row] + f" vs {names[p]}" * (p != usual) for row, p in pairs]


def _against_parents(summary: Summary, column: TableColumn, style: Style) -> Iterator[Grid]:
    if not (own := [each for each in summary.comparisons if each.column == column.key]):
        return
    spec = estimate_format(summary, column, style, [each.interval for each in own])
    parent, labels = _labels(dict(summary.names), [(each.row, each.parent) for each in own])
    remarks = [", ".join(finding_remarks(each, spec)) for each in own]
    width, lines = 4 + any(remarks), []
    for each, label, remark in zip(own, labels, remarks, strict=True):
        figures, bar = estimate_cells(each.difference, each.interval, each.seed_noise, spec)
        lines.append(Line((label, each.finding, *figures, remark)[:width], bar=bar))
    title = f"Against {parent}: {heading(summary, column)}"
    caption = (
        f"{subject([summary], [column.metric], one_of=True)}, compared with {parent}: the"
        f" difference of the means, with its 95% confidence interval. {_METHOD}"
    )
    if any(each.verdict not in (None, "inconclusive") for each in own):
        title += f", with verdicts on {summary.scope}"
        caption += f" Verdicts on the published differences speak of {summary.scope}."
    header = Line(("", "Finding", "Difference", "95% interval", "")[:width])
    yield Grid(title, header, [lines], legend=_METHOD * style.typeset, caption=caption)


def finding_remarks(comparison: Comparison, spec: str) -> Iterator[str]:
    finding, look = comparison.finding, comparison.look
    if comparison.verdict not in (None, "inconclusive"):
        yield str(comparison.verdict)
    if finding == "incomplete":
        yield "seeds failed"
    elif any(own.diverged for own in comparison.evidence.seeds):
        yield "seeds diverged"
    elif finding == "same":
        yield f"within ±{comparison.margin:g}"
    elif is_typical_only(comparison):
        yield f"medians {comparison.of_medians:+z{spec}}"
    elif doubt := why_unclear(comparison):
        yield doubt
    elif finding == "unclear" and (size := comparison.detectable):
        yield f"could detect {size:{spec}}"
    if look and look.seeds:
        yield "cut short " * (comparison.stopped == "unfinished") + f"at {look.seeds} seeds"


def _effects(summary: Summary, column: TableColumn, style: Style) -> Iterator[Grid]:
    """Every main effect, and the interactions that are shown."""
    own = [each for each in summary.effects if each.column == column.key]
    own = [e for e in own if not e.changes[1:] or e.finding in ("better", "worse")]
    spec = estimate_format(summary, column, style, [each.interval for each in own])
    lines = []
    for each in own:
        figures, bar = estimate_cells(each.estimate, each.interval, each.seeds > 1, spec)
        lines.append(Line((effect_name(each), each.finding, *figures), bar=bar))
    if lines:
        header = Line(("", "Finding", "Effect", "95% interval"))
        title = f"Each setting, averaged over the others: {heading(summary, column)}"
        legend = "An interaction (×) is what two changes add beyond the sum of their effects."
        legend *= any(each.changes[1:] for each in own)
        caption = (
            f"{subject([summary], [column.metric], one_of=True)}: the effect of each setting,"
            f" averaged over the others, with its 95% confidence interval. {legend} {_METHOD}"
        )
        yield Grid(title, header, [lines], legend=legend, caption=caption)
