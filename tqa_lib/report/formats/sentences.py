"""Findings in plain words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tqa_lib.base.plurals import plural
from tqa_lib.report.formats.numbers import full_format, p_value
from tqa_lib.report.stats.comparisons import Comparison
from tqa_lib.report.stats.effects import Effect
from tqa_lib.report.stats.findings import SHOWN, Finding
from tqa_lib.report.stats.intervals import LEVEL
from tqa_lib.report.stats.pooling import Pooled, pooled
from tqa_lib.report.stats.summary import Summary

_MOST_NAMES = 6
_CLAUSES: dict[Finding, str] = {
    "better": "{rows} {be} better than {parent}",
    "worse": "{rows} {be} worse than {parent}",
    "same": "{rows} {be} within the margin of {parent}",
    "unclear": "It is unclear whether {rows} {be} better or worse than {parent}",
    "identical": "{rows} {be} identical to {parent}",
    "incomplete": "{rows} cannot be judged against {parent}",
}
_LEADS: dict[Finding, str] = {
    "better": "These rows are better than",
    "worse": "These rows are worse than",
    "unclear": "It is unclear whether these rows are better or worse than",
}
_CAUSES: dict[Finding, str] = {
    "identical": "Every seed gave the same score in both, so the change probably never reached the"
    " training.",
    "incomplete": "Seeds failed, and the finding would depend on what they had scored.",
}
ONE_SEED, NO_NOISE, MEAN_ONLY, AMONG_ROWS = (
    "one seed",
    "no seed changes it",
    "only the means differ",
    "not after correction",
)
_DOUBTS = {
    ONE_SEED: "One seed shows nothing of how runs vary, so it takes a second.",
    NO_NOISE: "No seed changed the scores, so nothing is known of how runs vary.",
    MEAN_ONLY: "The means differ, but the single runs do not bear that out.",
    AMONG_ROWS: "Among this many rows, one such difference may be chance (p = {p}).",
}


def opening(table: Sequence[Summary]) -> list[str]:
    """A few sentences on what helped, what hurt and what is unknown, in the first metric."""
    names = row_names(table)
    metric, first = table[0].results.metric.name, table[0]
    groups: dict[tuple[Finding, str], list[str]] = defaultdict(list)
    together = {each.row: each for each in pooled(table) if each.metric == metric}
    for row, over_all in sorted(together.items(), key=lambda each: -(each[1].chance or 0)):
        record = f" ({_record(over_all)})" * (over_all.finding != "identical")
        groups[over_all.finding, over_all.parent].append(names[row] + record)
    for part in table:
        for each in part.comparisons:
            if each.column == part.headline.key and each.row not in together:
                where = f" on {part.value}" * bool(part.value)
                size = f" ({_size(part, each)})" * bool(_size(part, each))
                groups[each.finding, each.parent].append(names[each.row] + where + size)
    said: list[str] = []
    over = f", over {len(table)} values of {first.setting}" * bool(together)
    for finding in _CLAUSES:
        own = {names[parent]: rows for (found, parent), rows in groups.items() if found == finding}
        if len(own) > (1 if finding == "unclear" else 2):
            own = {"their parents": [row for rows in own.values() for row in rows]}
        for parent, rows in own.items():
            scope = f" in {metric}{over}" * (not said)
            if rows[1:] and finding in _LEADS:  # after a long list, the finding would come too late
                said.append(f"{_LEADS[finding]} {parent}{scope}: {listed(rows)}.")
            else:
                said.append(f"{_clause(finding, rows, parent)}{scope}.")
        said += [_CAUSES[finding]] if own and finding in _CAUSES else []
    if len(table) == 1:
        said += _on_effects(first)
    return [*said, *unstable(table)]


def sentence(summary: Summary, comparison: Comparison) -> str:
    """The finding with its size, and whatever a reader needs in order not to misread it."""
    column, names = summary.column(comparison.column), summary.names
    spec, finding = full_format(summary, column), comparison.finding
    text = _clause(finding, [names[comparison.row]], names[comparison.parent])
    text += f" on {summary.value}" * bool(summary.value)
    text += " in a typical run" * is_typical_only(comparison)
    if comparison.difference is not None and finding != "identical":
        what = column.metric.name + f" on {column.label}" * bool(column.groups)
        if is_typical_only(comparison):
            what += f" {comparison.of_medians:+z{spec}} in the median, and in the mean"
        text += f": {what} {comparison.difference:+z{spec}}"
        if interval := comparison.interval:
            text += f" [{interval.low:+{spec}}, {interval.high:+{spec}}]"
        elif any(own.diverged for own in comparison.evidence.seeds):
            text += " among the seeds that finished"
    said = [f"{text}.", _CAUSES.get(finding, "")]
    if doubt := why_unclear(comparison):
        said.append(_DOUBTS[doubt].format(p=p_value(comparison.p_finding)))
    elif finding == "unclear" and (size := comparison.detectable):
        said.append(f"These runs could detect a difference of {size:{spec}}.")
    for entry in summary.of_kind("trained"):
        cell = entry.cells[column.key]
        if entry.key in (comparison.row, comparison.parent) and (cell.collapsed or cell.diverged):
            lost = _lost(len(cell.collapsed), len(cell.diverged))
            median = "" if cell.median is None else f", and the median is {cell.median:z{spec}}"
            said.append(f"In {names[entry.key]}, {lost}{median}.")
    return " ".join(filter(None, said))


def pooled_sentence(table: Sequence[Summary], found: Pooled) -> str:
    names = row_names(table)
    count = found.wins + found.ties + found.losses
    text = _clause(found.finding, [names[found.row]], names[found.parent])
    text += f" in {found.metric}, over {count} values of {table[0].setting}: {_record(found)}."
    if found.finding in _CAUSES or found.chance is None:
        return f"{text} {_CAUSES.get(found.finding, '')}".rstrip()
    return (
        f"{text} One of its runs beats one of {names[found.parent]} {found.chance:.0%} of the time."
    )


def why_unclear(comparison: Comparison) -> str:
    """In a few words, if it is more than that the difference is small for its noise."""
    if comparison.finding != "unclear":
        return ""
    seen, lines = comparison.evidence.leads[0], comparison.evidence.sample.rows
    if seen.p is None and not any(own.diverged for own in comparison.evidence.seeds):
        pairs = zip(lines, comparison.evidence.seeds, strict=True)
        if any(len(own) == 1 and seeds.kind == "seeds" for own, seeds in pairs):
            return ONE_SEED
        return NO_NOISE if comparison.method == "seeds" and comparison.seeds == (1, 1) else ""
    if seen.p is not None and seen.p < LEVEL:
        return AMONG_ROWS
    if (interval := comparison.interval) and interval.p < LEVEL:
        return MEAN_ONLY if comparison.seed_noise else NO_NOISE
    return ""


def is_typical_only(comparison: Comparison) -> bool:
    """Whether it is better or worse though its means do not show that, as after a collapse."""
    if comparison.finding not in SHOWN.values() or not (interval := comparison.interval):
        return False
    gains = (comparison.evidence.sign * end for end in (interval.low, interval.high))
    return not all(SHOWN.get((gain > 0) - (gain < 0)) == comparison.finding for gain in gains)


def row_names(table: Sequence[Summary]) -> dict[str, str]:
    return dict(each for part in table for each in part.names.items())


def effect_name(effect: Effect) -> str:
    return " × ".join(
        f"{each.setting}: {each.reference or 'none'} → {each.value or 'none'}"
        for each in effect.changes
    )


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c".

    >>> listed("abcdefgh")
    'a, b, c, d, e and 3 more'
    """
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _clause(finding: Finding, rows: Sequence[str], parent: str) -> str:
    return _CLAUSES[finding].format(
        rows=listed(rows), be="are" if rows[1:] else "is", parent=parent
    )


def _size(summary: Summary, comparison: Comparison) -> str:
    if comparison.difference is None or comparison.finding in _CAUSES:
        return ""
    if any(own.diverged for own in comparison.evidence.seeds):
        return f"its run wins {comparison.chance:.0%} of the time"
    spec = f"+z{full_format(summary, summary.headline)}"
    if is_typical_only(comparison):
        return f"{comparison.of_medians:{spec}} in the median"
    return f"{comparison.difference:{spec}}"


def _record(found: Pooled) -> str:
    if not found.wins + found.losses and found.finding in SHOWN.values():
        return "shown by all together, and by none alone"
    losses = f"{found.losses} loss{'es' * (found.losses != 1)}"
    counts = (plural(found.wins, "win"), plural(found.ties, "tie"), losses)
    return ", ".join(each for each in counts if not each.startswith("0"))


def _lost(collapsed: int, diverged: int) -> str:
    counts = {"collapsed": collapsed, "diverged": diverged}
    return " and ".join(f"{plural(n, 'seed')} {what}" for what, n in counts.items() if n)


def _on_effects(summary: Summary) -> Iterator[str]:
    spec = full_format(summary, summary.headline)
    main = [e for e in summary.effects if e.column == summary.headline.key and not e.changes[1:]]
    for finding, verb in (("better", "help"), ("worse", "hurt")):
        if own := [
            f"{effect_name(e)} ({e.estimate:+z{spec}})" for e in main if e.finding == finding
        ]:
            yield f"Averaged over the grid, {listed(own)} {verb}{'s' * (len(own) == 1)}."


def unstable(table: Sequence[Summary]) -> Iterator[str]:
    """Which rows had runs that collapsed or diverged, over all the data sets."""
    names = row_names(table)
    for what in ("collapsed", "diverged"):
        lost, tried = defaultdict[str, int](int), defaultdict[str, int](int)
        for part in table:
            for entry, row in zip(part.of_kind("trained"), part.results.rows, strict=True):
                lost[row.key] += len(getattr(entry.cells[part.headline.key], what))
                tried[row.key] += len(row.runs) + len(row.diverged)
        worst = sorted(filter(lost.get, lost), key=lambda key: -lost[key])
        if rows := [f"{names[key]} ({lost[key]} of {tried[key]})" for key in worst]:
            yield f"Runs {what} in {listed(rows)}."
