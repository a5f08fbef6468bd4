"""The forest plot: each row's measured effect, beside the published one."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import blended_transform_factory

from tqa_lib.base.errors import InputError, unknown
from tqa_lib.base.plurals import plural
from tqa_lib.report.formats.findings import finding_remarks
from tqa_lib.report.formats.numbers import full_format, p_value
from tqa_lib.report.formats.scores import data_names
from tqa_lib.report.plots.canvas import BLUE, GREEN, INK, MUTED, ORANGE, RED, canvas, literal, tidy
from tqa_lib.report.results import Across, Results
from tqa_lib.report.stats.comparisons import Comparison
from tqa_lib.report.stats.summary import Summary, summaries

MAX_ROWS = 30
_WIDTH, _ROW, _ABOVE, _HEADING, _BELOW = 10.0, 0.56, 1.15, 0.65, 0.95  # inches
_COLOURS = {"better": GREEN, "worse": RED}
_RIGHT, _FINDINGS = 0.635, 0.845  # shares of the width


def forest_plot(
    results: Results | Across, column: str | None = None, *, title: bool = True
) -> Figure:
    """Each row minus its parent, with its 95% interval, the published difference and the finding.

    `column` is a column's key; by default, the first metric over all examples, on each data set
    in turn. Of more than 30 differences, the largest are drawn. Without `title`, the heading is
    left to a paper's caption, and is in the figure's `get_label()`.
    """
    table = summaries(results)
    if column:
        keys = {
            key: part for part in table for c in part.columns for key in (c.key, c.alias) if key
        }
        if column not in keys:
            raise unknown("column", column, keys)
        table = [keys[column]]
    chosen = [part.column(column) if column else part.headline for part in table]
    parts = {each.key: part for each, part in zip(chosen, table, strict=True)}
    every = [each for part in table for each in part.comparisons if each.column in parts]
    if not every:
        raise InputError(
            f"{results.name} has no row to compare with its parent in {chosen[0].key!r}"
        )
    largest = set(sorted(every, key=lambda each: -_size(each))[:MAX_ROWS])
    shown = [each for each in every if each in largest]
    judged = any(each.published is not None for each in shown)

    height = _ABOVE - _HEADING * (not title) + _ROW * len(shown) + _BELOW
    figure = canvas(_WIDTH, height, layout=None)
    axes = figure.add_axes((0.3, _BELOW / height, _RIGHT - 0.3, _ROW * len(shown) / height))
    tidy(axes, grid="x")
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(len(shown) - 0.5, -0.5), yticks=[])
    axes.axvline(0, color=INK, linewidth=0.9, zorder=2)
    axes.set_facecolor("none")
    axes.margins(x=0.07)
    axes.locator_params(axis="x", nbins=7, steps=[1, 2, 5, 10])
    for y, comparison in enumerate(shown):
        _draw(axes, y, comparison, judged)
        _describe(axes, y, comparison, parts[comparison.column], _RIGHT + 0.02)
    _write(axes, _RIGHT + 0.02, -0.5, "Difference", rise=21, weight="bold", size=8.5)
    _write(axes, _RIGHT + 0.02, -0.5, "with its 95% interval", rise=9, size=8.5, color=MUTED)
    _write(axes, _FINDINGS, -0.5, "Finding", rise=21, weight="bold", size=8.5)
    below = "for a typical run"
    if judged:
        scopes = {part.scope for part in table}
        below = f"verdict on {scopes.pop() if len(scopes) == 1 else 'this data'}"
    _write(axes, _FINDINGS, -0.5, literal(below, 24), rise=9, size=8.5, color=MUTED)

    metric = chosen[0].metric
    unit = f"{metric.name}{', in points' * metric.percent}"
    better = "lower" if metric.lower_is_better else "higher"
    axes.set_xlabel(literal(f"change in {unit} ({better} is better)"), color=MUTED, size=9)
    seeds = sorted({count for each in shown for count in each.seeds})
    sizes = [
        max(c.examples or 0 for c in every if c.column == key)
        for key in dict.fromkeys(c.column for c in every)
    ]
    noise = (
        f"{' and '.join(f'{n:,}' for n in sizes)} examples"
        if any(sizes)
        else "Welch's t over seeds"
    )
    facts = [
        *dict.fromkeys(
            warning for part in table for warning in part.warnings
        ),  # first, since a long line is cut
        data_names(table),
        f"{chosen[0].label}: {noise}",
        f"{seeds[0]} to {seeds[-1]} seeds" if seeds[1:] else plural(seeds[0], "seed"),
        *([f"the {len(shown)} largest of {len(every)} differences"] if every[MAX_ROWS:] else []),
    ]
    heading = table[0].results.title
    figure.set_label(" · ".join([heading, *facts]))
    if title:
        figure.text(0.02, 1 - 0.34 / height, literal(heading, 85), size=13, weight="bold", c=INK)
        figure.text(0.02, 1 - 0.6 / height, literal(" · ".join(facts), 130), size=9.5, color=MUTED)
    one_seed = any(each.interval and not each.seed_noise for each in shown)
    _legend(figure, table, judged, one_seed)
    return figure


def _size(comparison: Comparison) -> float:
    """A row in which no seed has a score is never the one to leave out."""
    return math.inf if comparison.difference is None else abs(comparison.difference)


def _draw(axes: Axes, y: int, comparison: Comparison, judged: bool) -> None:
    if y % 2 == 0:
        across = blended_transform_factory(axes.figure.transSubfigure, axes.transData)
        band = Rectangle((0.01, y - 0.5), 0.98, 1, color="#f6f8fa", transform=across, zorder=-1)
        axes.figure.add_artist(band)
    ours = y - 0.14 * judged
    if interval := comparison.interval:
        style: Any = "-" if comparison.seed_noise else ":"
        axes.hlines(ours, interval.low, interval.high, BLUE, style, linewidth=2.2, zorder=3)
    if comparison.difference is not None:
        axes.plot(comparison.difference, ours, "o", color=BLUE, mec="white", ms=9, zorder=4)
    if comparison.published is not None:
        axes.plot(comparison.published, y + 0.2, "D", color=ORANGE, mec="white", ms=7.5, zorder=4)


def _describe(axes: Axes, y: int, comparison: Comparison, summary: Summary, x: float) -> None:
    spec = full_format(summary, summary.column(comparison.column))
    interval = comparison.interval

    def signed(value: float, zero: str = "z") -> str:
        return f"{value:+{zero}{spec}}".replace("-", "−")

    def pair(x: float, above: str, below: str, color: str = INK, weight: str = "normal") -> None:
        _write(axes, x, y, above, rise=6.5, size=9.5, color=color, weight=weight)
        _write(axes, x, y, below, rise=-7, size=8.5, color=MUTED)

    parent = f"vs {summary.names[comparison.parent]}"
    label = next(row.label for row in summary.results.rows if row.key == comparison.row)
    label = f"{summary.value}: {label}" if summary.setting else label
    pair(0.02, literal(label, 39), literal(parent, 46))
    measured = "no score" if comparison.difference is None else signed(comparison.difference)
    details = [] if comparison.published is None else [f"published {signed(comparison.published)}"]
    if interval:
        # A bound that rounds to zero keeps its sign, which says whether zero is within.
        measured += f"  [{signed(interval.low, '')}, {signed(interval.high, '')}]"
    elif comparison.difference is not None:
        measured += "  no interval"
    if comparison.p_finding is not None:
        details = details or [f"Holm p {p_value(comparison.p_finding)}"]
    pair(x, measured, ", ".join(details))
    remark = next(finding_remarks(comparison, spec), comparison.withheld)
    pair(_FINDINGS, comparison.finding, remark, _COLOURS.get(comparison.finding, MUTED), "bold")


def _write(axes: Axes, x: float, y: float, text: str, rise: float, **style: Any) -> None:
    """Text at a share `x` of the figure's width, `rise` points above row `y`."""
    where = ("figure fraction", "data")
    style = {"color": INK, "va": "center", "annotation_clip": False, **style}
    axes.annotate(text, (x, y), (0, rise), xycoords=where, textcoords="offset points", **style)


def _legend(figure: Figure, table: list[Summary], judged: bool, one_seed: bool) -> None:
    results = table[0].results
    data = ", ".join(dict.fromkeys(part.results.data.name for part in table))
    measured = "imported runs" if results.imported else f"measured on {data[:30]}"
    keys = {measured: Line2D([], [], color=BLUE, marker="o", lw=2.2)}
    if one_seed:
        keys["one seed: example noise only"] = Line2D([], [], color=BLUE, ls=":", lw=2.2)
    if judged:
        source = "published" + (f": {results.paper.citation}" if results.paper else "")
        keys[source] = Line2D([], [], color=ORANGE, marker="D", ms=6, ls="")
    figure.legend(
        list(keys.values()),
        [literal(text, 100) for text in keys],
        loc="lower left",
        bbox_to_anchor=(0.01, 0),
        ncols=2,
        frameon=False,
        fontsize=8.5,
        labelcolor=MUTED,
    )
