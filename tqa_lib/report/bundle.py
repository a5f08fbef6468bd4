"""Everything that a sweep logs about its table."""

from pathlib import Path

from tqa_lib.base import files
from tqa_lib.report.formats.export import BUNDLED, write_export
from tqa_lib.report.formats.render import SUFFIXES, render_summary
from tqa_lib.report.plots.curves import has_curves, learning_curves
from tqa_lib.report.plots.forest import forest_plot
from tqa_lib.report.results import Results
from tqa_lib.report.stats.summary import summarise


def write_bundle(results: Results, folder: Path) -> None:
    """Write the table in every format, the export, and the figures that there is data for."""
    summary = summarise(results)
    for format, suffix in SUFFIXES.items():
        files.write_text(folder / f"table{suffix}", render_summary(summary, format) + "\n")
    write_export(results, folder / BUNDLED)
    if any(comparison.column == summary.headline.key for comparison in summary.comparisons):
        forest_plot(results).savefig(folder / "forest.png")
    if has_curves(results):
        learning_curves(results).savefig(folder / "curves.png")
