"""A study's table in any of the five formats."""

from collections.abc import Callable, Sequence

from tqa_lib.base.errors import unknown
from tqa_lib.report.formats.differences import difference_grids
from tqa_lib.report.formats.json_csv import as_csv, as_json
from tqa_lib.report.formats.latex import as_latex
from tqa_lib.report.formats.layout import Grid, Style
from tqa_lib.report.formats.scores import score_grids
from tqa_lib.report.formats.text import as_markdown, as_text
from tqa_lib.report.formats.tuned import tuned_grids
from tqa_lib.report.results import Across, Results
from tqa_lib.report.stats.summary import Summary, summaries

SUFFIXES = {"text": ".txt", "markdown": ".md", "csv": ".csv", "latex": ".tex", "json": ".json"}


def render(results: Results | Across, format: str) -> str:
    """The table, ready to print: it has no final newline."""
    return render_table(summaries(results), format)


def _all_grids(table: Sequence[Summary], style: Style) -> list[Grid]:
    return score_grids(table, style) + tuned_grids(table) + difference_grids(table, style)


def render_table(
    table: Sequence[Summary],
    format: str,
    layout: Callable[[Sequence[Summary], Style], Sequence[Grid]] = _all_grids,
) -> str:
    """`layout` arranges the formats that people read; CSV and JSON always hold everything."""
    match format:
        case "text":
            return as_text(layout(table, Style(columns=5, typeset=False)))
        case "markdown":
            return as_markdown(layout(table, Style(columns=12)))
        case "latex":
            return as_latex(layout(table, Style(columns=6)), table[0].results.name)
        case "csv":
            return as_csv(table)
        case "json":
            return as_json(table)
    raise unknown("format", format, SUFFIXES)
