"""A study's table in any of the five formats."""

from collections.abc import Callable, Sequence

from tqa_lib.base.errors import unknown
from tqa_lib.report.formats.json_csv import as_csv, as_json
from tqa_lib.report.formats.latex import as_latex
from tqa_lib.report.formats.layout import Grid, table_grids
from tqa_lib.report.formats.text import as_markdown, as_text
from tqa_lib.report.results import Results
from tqa_lib.report.stats.summary import Summary, summarise

SUFFIXES = {"text": ".txt", "markdown": ".md", "csv": ".csv", "latex": ".tex", "json": ".json"}


def render(results: Results, format: str) -> str:
    """The table, ready to print: it has no final newline."""
    return render_summary(summarise(results), format)


def render_summary(
    summary: Summary, format: str, layout: Callable[[Summary], Sequence[Grid]] = table_grids
) -> str:
    """`layout` arranges the formats that people read; CSV and JSON always hold everything."""
    match format:
        case "text":
            return as_text(layout(summary))
        case "markdown":
            return as_markdown(layout(summary))
        case "latex":
            return as_latex(layout(summary))
        case "csv":
            return as_csv(summary)
        case "json":
            return as_json(summary)
    raise unknown("format", format, SUFFIXES)
