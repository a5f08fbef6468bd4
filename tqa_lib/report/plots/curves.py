"""Learning curves."""

import itertools
from collections import defaultdict
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tqa_lib.base.errors import InputError
from tqa_lib.report.plots.canvas import INK, MUTED, PALETTE, canvas, literal, tidy
from tqa_lib.report.results import Results, RowResults
from tqa_lib.report.stats.summary import summarise

_STYLES = [(colour, dashes) for dashes, colour in itertools.product(("-", "--"), PALETTE)]


def has_curves(results: Results) -> bool:
    return bool(_measures(results))


def learning_curves(results: Results) -> Figure:
    """The `score` and `loss` that trials reported each epoch: their mean and range over seeds.

    Of more than 16 rows, the first are drawn.
    """
    measures = _measures(results)
    if not measures:
        raise InputError(f"no run of {results.name} reported a score or a loss by epoch")
    summary = summarise(results)
    every = [row for row in results.rows if any(run.history for run in row.runs)]
    rows = list(zip(every, _STYLES, strict=False))
    figure = canvas(10, 3.9 + 0.2 * ((len(rows) + 1) // 2))
    metric = results.metric
    for axes, measure in zip(
        figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True
    ):
        scale = metric.scale if measure == "score" else 1.0
        for row, (colour, dashes) in rows:
            _draw(axes, row, measure, scale, colour, dashes)
        tidy(axes)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set_xlabel("epoch", color=MUTED)
        name = f"{metric.name}{' (%)' * metric.percent}" if measure == "score" else measure
        axes.set_ylabel(literal(name), color=MUTED)
    # No split is named: a model that stops early reports its score on dev, not the table's split.
    facts = " · ".join([*summary.warnings, results.data.name, "mean and range over seeds"])
    if len(rows) < len(every):
        facts += f" · the first {len(rows)} of {len(every)} rows"
    figure.suptitle(literal(results.title, 85), x=0.01, ha="left", weight="bold", color=INK)
    figure.axes[0].set_title(literal(facts, 125), loc="left", size=9.5, color=MUTED)
    figure.legend(
        [Line2D([], [], color=colour, ls=dashes) for _, (colour, dashes) in rows],
        [literal(summary.names[row.key], 65) for row, _ in rows],
        loc="outside lower center",
        ncols=2,
        frameon=False,
        fontsize=9,
    )
    return figure


def _measures(results: Results) -> list[str]:
    runs = (run for row in results.rows for run in row.runs)
    reported = {name for run in runs for epoch in run.history for name in epoch}
    return [name for name in ("score", "loss") if name in reported]


def _draw(
    axes: Axes, row: RowResults, measure: str, scale: float, colour: str, dashes: str
) -> None:
    by_epoch = defaultdict(list)
    for run in row.runs:
        for epoch in run.history:
            if measure in epoch:
                by_epoch[epoch["epoch"]].append(scale * epoch[measure])
    epochs = sorted(by_epoch)
    low, mean, high = ([of(by_epoch[epoch]) for epoch in epochs] for of in (min, fmean, max))
    axes.fill_between(epochs, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.plot(epochs, mean, color=colour, ls=dashes, marker="o", markersize=3, linewidth=1.6)
