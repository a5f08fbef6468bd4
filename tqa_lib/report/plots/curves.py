"""Learning curves."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tqa_lib.base.errors import InputError, unknown
from tqa_lib.report.plots.canvas import INK, MUTED, PALETTE, canvas, literal, tidy
from tqa_lib.report.results import Across, Results, RowResults, parts
from tqa_lib.report.stats.summary import Summary, summaries

BAND = "mean and range over the seeds that reached each epoch"
_STYLES = [(colour, dashes) for dashes, colour in itertools.product(("-", "--"), PALETTE)]
_MOST_PANELS, _MOST_MARKERS = 3, 30


def reported(results: Results | Across) -> list[str]:
    """What trials reported by epoch, with the table's own metrics and the loss first."""
    every = parts(results).values()
    runs = (run for part in every for run in part.runs)
    names = dict.fromkeys(name for run in runs for epoch in run.history for name in epoch)
    own = (metric.name for part in every for metric in (part.metric, *part.metrics))
    order = dict.fromkeys(["score", *own, "loss", *names])
    return [name for name in order if name in names and name != "epoch"]


def learning_curves(results: Results | Across, metrics: str | Sequence[str] = ()) -> Figure:
    """What trials reported each epoch: for each row, its mean and range over seeds.

    `metrics` names one or more of those figures. By default they are the score, the table's metrics
    and the loss, or else the first that were reported. Of more than 16 rows, the first are drawn.
    """
    table, names = summaries(results), _chosen(results, metrics)
    styles = row_styles(table)
    figure = canvas(10, 0.6 + 3.3 * len(table) + 0.2 * ((len(styles) + 1) // 2))
    for part, panels in zip(
        table, figure.subplots(len(table), len(names), squeeze=False), strict=True
    ):
        for axes, name in zip(panels, names, strict=True):
            draw_curves(axes, part, name, styles)
        # No split is named: a model that stops early reports its score on dev, not the table's.
        facts = [*part.warnings, f"{part.setting}={part.value}" * bool(part.setting)]
        facts += [part.results.data.name, BAND]
        if len(styles) < (count := sum(map(_has_curve, part.results.rows))):
            facts.append(f"the first {len(styles)} of {count} rows")
        title = literal(" · ".join(filter(None, facts)), 135)
        panels[0].set_title(title, loc="left", size=9.5, color=MUTED).set_in_layout(False)
        panels[0].set_title(" ", size=9.5)  # keeps room for that line, which may span the panels
    title = literal(table[0].results.title, 85)
    figure.suptitle(title, x=0.01, ha="left", weight="bold", color=INK)
    labels = {key: name for part in table for key, name in part.names.items()}
    figure.legend(
        [Line2D([], [], color=colour, ls=dashes) for colour, dashes in styles.values()],
        [literal(labels[key], 65) for key in styles],
        loc="outside lower center",
        ncols=2,
        frameon=False,
        fontsize=9,
    )
    return figure


def row_styles(table: Sequence[Summary]) -> dict[str, tuple[str, str]]:
    """The colour and dashes of each row that is drawn."""
    keys = (row.key for part in table for row in part.results.rows if _has_curve(row))
    return dict(zip(dict.fromkeys(keys), _STYLES, strict=False))


def draw_curves(axes: Axes, part: Summary, name: str, styles: dict[str, tuple[str, str]]) -> None:
    """One panel. Only "score" is put in the table's unit; all else is as it was reported."""
    metric = part.results.metric
    for row in (row for row in part.results.rows if row.key in styles):
        by_epoch = defaultdict(list)
        for epoch in (epoch for run in row.runs for epoch in run.history if name in epoch):
            by_epoch[epoch["epoch"]].append(epoch[name] * (metric.scale if name == "score" else 1))
        epochs = sorted(by_epoch)
        # A seed that diverged leaves a gap, so that the others do not pass for the whole row.
        values = [
            own if all(map(math.isfinite, own)) else [math.nan]
            for own in map(by_epoch.__getitem__, epochs)
        ]
        low, mean, high = (list(map(of, values)) for of in (min, fmean, max))
        colour, dashes = styles[row.key]
        marker = "o" if len(epochs) <= _MOST_MARKERS else ""
        axes.fill_between(epochs, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(epochs, mean, color=colour, ls=dashes, marker=marker, markersize=3, linewidth=1.6)
    tidy(axes)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set_xlabel("epoch", color=MUTED)
    label = f"{metric.name}{' (%)' * metric.percent}" if name == "score" else name
    axes.set_ylabel(literal(label, 45), color=MUTED)


def _has_curve(row: RowResults) -> bool:
    return any(run.history for run in row.runs)


def _chosen(results: Results | Across, metrics: str | Sequence[str]) -> list[str]:
    known, part = reported(results), next(iter(parts(results).values()))
    if not known:
        raise InputError(f"no run of {results.name} reported anything by epoch")
    asked = [metrics] if isinstance(metrics, str) else list(metrics)
    asked = ["score" if name == part.metric.name and name not in known else name for name in asked]
    for name in asked:
        if name not in known:
            raise unknown("curve", name, known)
    usual = {"score", "loss", *(metric.name for metric in (part.metric, *part.metrics))}
    return asked or ([name for name in known if name in usual] or known)[:_MOST_PANELS]
