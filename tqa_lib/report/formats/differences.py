"""The details under the main table: differences from parents, a grid's effects, and verdicts."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tqa_lib.report.formats.findings import heading
from tqa_lib.report.formats.layout import BLANK, Grid, Line, Style, batches
from tqa_lib.report.formats.numbers import (
    ONE_RUN,
    estimate_cells,
    estimate_format,
    full_format,
    p_value,
    published_format,
)
from tqa_lib.report.formats.seeds import seed_notes, seeds_taken
from tqa_lib.report.formats.sentences import effect_name
from tqa_lib.report.stats.boundary import FIRST_LOOK
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.comparisons import MIN_CLUSTERS, MIN_SEEDS, Comparison
from tqa_lib.report.stats.effects import Effect
from tqa_lib.report.stats.pairing import BY_POSITION
from tqa_lib.report.stats.summary import Entry, Summary

FAMILY = (
    "Holm's correction covers the rows that are compared in one column. Nothing corrects for"
    " looking at several columns."
)
_FINDINGS = (
    "Differences and intervals are those of the means. A finding and its p-value speak of a typical"
    " run: the t-test pulls outliers in, a diverged seed is the worst, and the ranks must agree."
)
_MEANINGS = {
    "supported": "Supported: found in the published direction, whatever its size.",
    "contradicted": "Contradicted: found in the opposite direction.",
    "smaller than published": "Smaller than published: significantly short of the published"
    " difference, even if that came from single runs as noisy as ours.",
    "larger than published": "Larger than published: significant, where the paper has a tie.",
    "not comparable": "Not comparable: the paper's column holds another mix of examples.",
    "inconclusive": "Could detect: the true difference that a repeat of this experiment would find"
    " four times in five.",
}
_VERDICTS_PER_GRID = 3


def difference_grids(table: Sequence[Summary], style: Style) -> list[Grid]:
    """For each data set and metric in turn. A note that an earlier grid has is not repeated."""
    grids, said = [], set[str]()
    data_differ = len({(part.results.data.name, part.results.data.split) for part in table}) > 1
    for part in table:
        for grid in (*_against_parents(part, style), *_effects(part, style), *_verdicts(part)):
            notes = [note for note in grid.notes if note not in said or note == ONE_RUN]
            legend = part.data_name if style.typeset or data_differ else ""
            grids.append(replace(grid, notes=notes, legend=legend))
            said |= set(notes)
    return grids


def typical_grids(table: Sequence[Summary]) -> list[Grid]:
    """Each row's median and interquartile mean, where it has seeds enough for them to differ."""
    grids = []
    for part in table:
        places = [(c, name) for c in part.leading for name in ("median", "iqm")]
        lines = [
            Line((part.names[entry.key], *(_figure(part, entry, *place) for place in places)))
            for entry in part.of_kind("trained")
        ]
        if any(len(row.runs) + len(row.diverged) >= MIN_SEEDS for row in part.results.rows):
            labels = ("Median", "IQM") * len(part.leading)
            groups = ("", *(c.metric.name for c, _ in places)) if part.leading[1:] else ()
            title = "Median and interquartile mean over seeds" + f": {part.value}" * bool(
                part.value
            )
            grids.append(Grid(title, Line(("", *labels)), [lines], groups=groups))
    return grids


def _figure(summary: Summary, entry: Entry, column: TableColumn, name: str) -> str:
    value = getattr(entry.cells[column.key], name)
    return BLANK if value is None else f"{value:z{full_format(summary, column)}}"


def difference_grid(
    summary: Summary,
    style: Style,
    title: str,
    comparisons: Sequence[Comparison],
    labels: Sequence[tuple[str, str]],
    p_label: str = "Holm p",
) -> Grid:
    """A line for each comparison, under its label and that label's aside."""
    judged = any(comparison.claim for comparison in comparisons)
    width = 6 if judged else 5
    lines = []
    for each, (label, below) in zip(comparisons, labels, strict=True):
        column = summary.column(each.column)
        spec = estimate_format(
            summary, column, style, [c.interval for c in comparisons if c.column == column.key]
        )
        published = detectable = ""
        if each.claim:
            published = f"({each.published:+z{published_format(summary, column, style)}})"
        if each.verdict == "inconclusive" and (size := each.detectable) is not None:
            detectable = f"could detect {size:{spec}}"
        figures, bar = estimate_cells(each.difference, each.interval, each.seed_noise, spec)
        cells = (label, *figures, p_value(each.p_finding), each.finding, _verdict(each))
        aside = (below, published, seeds_taken(each), "", "", detectable)
        lines.append(Line(cells[:width], aside[:width] if any(aside) else (), bar=bar))
    scope = textwrap.shorten(f"on {summary.scope}", 22, placeholder="…")
    header = Line(
        ("", "Difference", "95% interval", p_label, "Finding", "Verdict")[:width],
        ("", "(published)", "", "", "", scope) if judged else (),
    )
    notes = [*dict.fromkeys(_method_notes(summary, comparisons))]
    notes += dict.fromkeys(seed_notes(summary, comparisons))
    notes += _verdict_notes(summary, comparisons)
    return Grid(title, header, [lines], notes=notes)


def _against_parents(summary: Summary, style: Style) -> Iterator[Grid]:
    for column in summary.leading:
        if own := [c for c in summary.comparisons if c.column == column.key]:
            labels = [(summary.names[c.row], f"vs {summary.names[c.parent]}") for c in own]
            title = f"Each row minus its parent: {heading(summary, column)}"
            grid = difference_grid(summary, style, title, own, labels)
            notes = [_FINDINGS, FAMILY] * any(c.p_finding is not None for c in own) + list(
                grid.notes
            )
            yield replace(grid, notes=notes + [BY_POSITION] * any(c.by_position for c in own))


def _effects(summary: Summary, style: Style) -> Iterator[Grid]:
    def line(effect: Effect, spec: str) -> Line:
        figures, bar = estimate_cells(effect.estimate, effect.interval, effect.seeds > 1, spec)
        return Line(
            (effect_name(effect), *figures, p_value(effect.p_finding), effect.finding), bar=bar
        )

    for column in summary.leading:
        if own := [effect for effect in summary.effects if effect.column == column.key]:
            spec = estimate_format(summary, column, style, [effect.interval for effect in own])
            sections = [[line(e, spec) for e in own if len(e.changes) == n] for n in (1, 2)]
            title = f"Main effects and interactions: {heading(summary, column)}"
            header = Line(("", "Effect", "95% interval", "Holm p", "Finding"))
            yield Grid(title, header, sections, notes=list(_effect_notes(summary, own)))


def _verdicts(summary: Summary) -> Iterator[Grid]:
    judged = [c for c in summary.comparisons if c.claim]
    others = [c for c in judged if summary.column(c.column) not in summary.leading]
    if not any(comparison.verdict for comparison in others):
        return
    verdicts = {(c.row, c.column): _verdict(c) for c in others}
    columns = [column for column in summary.columns if any(c.column == column.key for c in others)]
    group = f", {summary.value}," * bool(summary.value and summary.speaks_of_paper)
    long = any(len(text) > len("too few clusters") for text in verdicts.values())
    for batch in batches([""] * len(columns), _VERDICTS_PER_GRID + (not long)):
        shown = columns[batch.start : batch.stop]
        lines = [
            Line((summary.names[row], *(verdicts.get((row, c.key), BLANK) for c in shown)))
            for row in dict.fromkeys(c.row for c in others)
        ]
        title = f"Verdicts on {summary.scope}{group} in the other columns"
        title += ", continued" * bool(batch.start)
        header = Line(("", *(column.label for column in shown)))
        notes = list(_verdict_notes(summary, others)) if batch.stop == len(columns) else []
        yield Grid(
            title, header, [lines], notes=[n for n in notes if n != _MEANINGS["inconclusive"]]
        )


def _verdict(comparison: Comparison) -> str:
    return comparison.verdict or comparison.withheld or BLANK


def _method_notes(summary: Summary, comparisons: Sequence[Comparison]) -> Iterator[str]:
    if any(c.interval and not c.seed_noise for c in comparisons):
        yield ONE_RUN
    by_seed = [c for c in comparisons if c.method == "seeds"]
    if labels := dict.fromkeys(summary.column(c.column).label for c in by_seed if c.interval):
        yield f"Welch's t, which counts only the noise of seeds, is used in {', '.join(labels)}."
    if any(c.interval and c.evidence.sample.folds for c in comparisons):
        yield (
            "A seed's score pools its folds. The intervals allow for the overlap of the folds'"
            " training sets, by Nadeau and Bengio's correction."
        )
    for each in comparisons:
        if each.look and not each.look.seeds:
            yield f"There is no interval before the first look, at {FIRST_LOOK} seeds."
        elif any(own.diverged for own in each.evidence.seeds):
            yield "There is no interval where a seed diverged, as the means leave it out."
        elif not each.interval and each.difference is not None:
            why = _why_none(each.method, min(map(len, each.evidence.sample.rows)), each.clusters)
            yield f"There is no interval where {why}"


def _why_none(method: str, seeds: int, clusters: int | None) -> str:
    if method == "paired" or clusters == 1:
        return "the examples are all of one cluster."
    if method == "resampled":
        return "the metric has no value on many resamples of the examples, or never varies."
    if seeds == 1:
        return "a row has one seed, which shows nothing of the noise."
    return "no seed changes the figure. If training is random, check that the seed reaches it."


def _effect_notes(summary: Summary, effects: Sequence[Effect]) -> Iterator[str]:
    yield (
        "An effect is averaged over the grid's other settings. An interaction (×) is what two"
        " changes add beyond the sum of their separate effects. Holm's correction covers the"
        " effects and interactions of one column."
    )
    first = effects[0]
    if first.seeds > 1 and any(len(row.runs) > first.seeds for row in summary.results.rows):
        yield f"These use only the seeds that every row has: {first.seeds} of them."
    if first.method == "seeds":
        yield "Their intervals count only the noise of seeds."
    if any(effect.interval and effect.seeds == 1 for effect in effects):
        yield ONE_RUN
    if not all(effect.interval for effect in effects):
        yield f"There is no interval where {_why_none(first.method, first.seeds, None)}"


def _verdict_notes(summary: Summary, comparisons: Sequence[Comparison]) -> Iterator[str]:
    if withheld := [c for c in comparisons if c.withheld.startswith("too few")]:
        clusters = f" and {MIN_CLUSTERS} independent clusters of examples, such as lessons"
        clusters *= any(c.examples for c in withheld)
        yield f"A verdict needs {MIN_SEEDS} seeds in both rows{clusters}."
    given = {c.verdict for c in comparisons if c.verdict}
    yield from (meaning for verdict, meaning in _MEANINGS.items() if verdict in given)
    mixed = (summary.column(c.column).label for c in comparisons if c.claim and c.claim.other_mix)
    if labels := dict.fromkeys(mixed):
        yield (
            f"The paper's figures show that its mix of examples in {', '.join(labels)} is not ours,"
            " so the sizes of the differences there cannot be compared."
        )
    if given and not summary.speaks_of_paper:
        yield f"These verdicts speak of {summary.scope}, not of the paper's own experiment."
