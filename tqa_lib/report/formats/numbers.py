"""How many digits a column's figures get. Each function gives a format spec, such as ".2f"."""

import math
from collections.abc import Iterable, Sequence
from statistics import median, median_high

from tqa_lib.report.formats.layout import BLANK, Bar, Style
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import Interval
from tqa_lib.report.stats.summary import Summary

ONE_RUN = (
    "* A row with one run shows no seed noise, so this interval leaves that out. If the row's"
    " training is random, the interval is too narrow."
)


def full_format(summary: Summary, column: TableColumn) -> str:
    """Two decimals for percentages; otherwise four digits of the metric's smallest figure."""
    if column.metric.percent:
        return ".2f"
    key = column.key if column.further else summary.headline.key
    cells = (entry.cells[key] for entry in summary.entries)
    sizes = [abs(value) for cell in cells for value in (cell.mean, cell.paper) if value] or [1]
    if min(sizes) < 1e-3 or max(sizes) >= 1e7:
        return ".3e"
    return f".{_decimals(min(sizes), digits=4)}f"


def score_format(summary: Summary, column: TableColumn, style: Style) -> str:
    """When typeset, as far as the column's usual deviation over seeds supports."""
    spreads = (entry.cells[column.key].std for entry in summary.entries)
    return _supported(summary, column, spreads) if style.typeset else full_format(summary, column)


def estimate_format(
    summary: Summary, column: TableColumn, style: Style, intervals: Sequence[Interval | None]
) -> str:
    """When typeset, as its column's scores, or further if its standard error supports that."""
    error = median_high([each.standard_error for each in intervals if each] or [0.0])
    scores = score_format(summary, column, style)
    if not (style.typeset and error and scores.endswith("f")):
        return scores
    return max(scores, _supported(summary, column, [error]), key=_precision)


def published_format(summary: Summary, column: TableColumn, style: Style) -> str:
    """When typeset, the digits that the paper gave: our spread says nothing of its figures."""
    full = full_format(summary, column)
    if not style.typeset or full.endswith("e"):
        return full
    figures = [entry.cells[column.key].paper or 0 for entry in summary.entries]
    exact = (d for d in range(_precision(full)) if all(round(f, d) == f for f in figures))
    return f".{next(exact, _precision(full))}f"


def estimate_cells(
    estimate: float | None, interval: Interval | None, seed_noise: bool, spec: str
) -> tuple[tuple[str, str], Bar | None]:
    """A difference and its interval, which is starred if a row has one run."""
    if estimate is None or not interval:
        return (BLANK if estimate is None else f"{estimate:+z{spec}}", BLANK), None
    # A bound that rounds to zero keeps its sign, which says on which side of zero it lies.
    low, high = (f"{end or 0.0:+{spec}}" for end in (interval.low, interval.high))
    texts = (f"{estimate:+z{spec}}", f"[{low}, {high}]{'' if seed_noise else '*'}")
    return texts, Bar(interval.low, estimate, interval.high)


def p_value(p: float | None) -> str:
    if p is None:
        return BLANK
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _supported(summary: Summary, column: TableColumn, spreads: Iterable[float | None]) -> str:
    """To the spread's first digit, or its second where the first is under 4: 0.6, 0.31, 1.2, 5."""
    means = [abs(mean) for entry in summary.entries if (mean := entry.cells[column.key].mean)]
    known = [spread for spread in spreads if spread and spread > 1e-9 * max(means, default=0)]
    full = full_format(summary, column)
    if not known or not means:
        return full
    if full.endswith("e"):
        digits = math.floor(math.log10(median(means))) - math.floor(math.log10(median(known) / 4))
        return f".{min(max(digits, 1), 5)}e"
    # One row's figure may be far smaller than the others' spread, and must not print as zero.
    decimals = max(_decimals(median(known) / 4, digits=1), _decimals(min(means), digits=2))
    if column.metric.percent:  # readers expect a decimal there
        return f".{min(max(decimals, 1), _precision(full))}f"
    return f".{min(decimals, _precision(full) + 2)}f"


def _decimals(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size)))


def _precision(spec: str) -> int:
    return int(spec[1:-1])
