"""A table for programs: JSON, and CSV with a line for each row and column."""

import csv
import dataclasses
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from tqa_lib.report.formats.differences import FAMILY
from tqa_lib.report.formats.scores import data_names, merged
from tqa_lib.report.formats.sentences import opening, pooled_sentence, sentence
from tqa_lib.report.formats.text import one_line
from tqa_lib.report.formats.tuned import assignments
from tqa_lib.report.results import Across, RowResults
from tqa_lib.report.stats.comparisons import Comparison
from tqa_lib.report.stats.effects import Effect
from tqa_lib.report.stats.intervals import Interval
from tqa_lib.report.stats.pooling import pooled
from tqa_lib.report.stats.summary import Entry, Summary
from tqa_lib.spec.json_values import encodable

_CSV_FIELDS = (
    "study", "data", "split", "metric", "kind", "key", "label", "column", "seeds", "n", "mean",
    "std", "paper", "parent", "difference", "low", "high", "p", "p_holm", "detectable",
    "seed_noise", "paper_difference", "verdict", "verdict_on", "withheld", "trial_seconds",
    "stage_seconds", "seconds_per_answer", "run_ids", "notes", "paired_by", "method", "across",
    "tuned",
    "seeds_compared", "stopped", "limited_by", "more_seeds",
    "finding", "p_finding", "chance", "median", "iqm", "collapsed", "diverged", "failed",
)  # fmt: skip


def as_json(table: Sequence[Summary]) -> str:
    """Strict JSON, in which whatever is unknown is null."""
    record = _joined(table) if table[0].setting else _record(table[0])
    record["summary"] = opening(table)
    record["pooled"] = [vars(e) | {"sentence": pooled_sentence(table, e)} for e in pooled(table)]
    return json.dumps(jsonable(record), indent=2, allow_nan=False)


def _record(summary: Summary) -> dict[str, Any]:
    results, data = summary.results, summary.results.data
    trained = zip(summary.of_kind("trained"), results.rows, strict=True)
    return {
        "name": results.name,
        "title": results.title,
        "imported": bool(results.imported),
        "data": {
            "name": data.name,
            "split": data.split,
            "folds": data.folds,
            "extent": data.extent,
            "fingerprint": data.fingerprint,
        },
        "metric": results.metric,
        "metrics": (results.metric, *results.metrics),
        "citation": results.paper and results.paper.citation,
        "trials": results.trials,
        "overrides": results.overrides,
        "tuning": results.tuning,
        "columns": [
            {"key": c.key, "label": c.label, "metric": c.metric.name} for c in summary.columns
        ],
        "rows": [_entry(summary, entry) | _row(summary, entry, row) for entry, row in trained],
        "baselines": [
            _entry(summary, entry) | {"notes": entry.remarks, "outdated": row.outdated or None}
            for entry, row in zip(summary.of_kind("baseline"), results.baselines, strict=True)
        ],
        "published": [_entry(summary, entry) for entry in summary.of_kind("published")],
        "comparisons": [_comparison(summary, each) for each in summary.comparisons],
        "effects": [_effect(each) for each in summary.effects],
        "correction": FAMILY,
        "notes": summary.notes,
    }


def _joined(table: Sequence[Summary]) -> dict[str, Any]:
    """The keys of one part's record, holding every part. What cannot be added up is by value."""
    records = {part.value: _record(part) for part in table}
    joined = dict(records[table[0].value])
    for name in ("columns", "comparisons", "effects"):
        joined[name] = [
            each | {"across": value} for value, own in records.items() for each in own[name]
        ]
    for name in ("rows", "baselines", "published"):
        entries: dict[str, dict[str, Any]] = {}
        for value, own in records.items():
            for entry in own[name]:
                entries.setdefault(entry["key"], {})[value] = entry
        joined[name] = [_joined_entry(table, each) for each in entries.values()]
    data = {value: own["data"] for value, own in records.items()}
    if any(each != joined["data"] for each in data.values()):
        joined["data"] = dict.fromkeys(joined["data"]) | {"name": data_names(table)}
    return joined | {
        "across": {"setting": table[0].setting, "data": data},
        "trials": Across(table[0].setting, {part.value: part.results for part in table}).trials,
        "notes": merged(table, [part.notes for part in table]),
    }


def _joined_entry(table: Sequence[Summary], parts: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    def reasons(by_part: Mapping[str, str | None]) -> str:
        own = [[why] if (why := by_part.get(part.value)) else [] for part in table]
        return "; ".join(merged(table, own))

    entry = dict(next(iter(parts.values())))
    entry["columns"] = {key: cell for own in parts.values() for key, cell in own["columns"].items()}
    if "notes" in entry:
        entry["notes"] = merged(table, [parts.get(p.value, {}).get("notes", ()) for p in table])
    if "seeds" in entry:
        for name in ("missing", "outdated"):
            seeds = sorted({seed for own in parts.values() for seed in own[name]})
            entry[name] = {
                s: reasons({v: own[name].get(s) for v, own in parts.items()}) for s in seeds
            }
        entry["seeds"] = sorted({seed for own in parts.values() for seed in own["seeds"]})
        entry["run_ids"] = [run_id for own in parts.values() for run_id in own["run_ids"]]
        entry["cost"] = entry["tuned"] = entry["stop"] = None
        kept = ("seeds", "run_ids", "missing", "outdated", "stop", "cost", "tuned")
        entry["across"] = {
            value: {name: own[name] for name in kept} for value, own in parts.items()
        }
    elif "outdated" in entry:
        entry["outdated"] = (
            reasons({value: own["outdated"] for value, own in parts.items()}) or None
        )
    return entry


def as_csv(table: Sequence[Summary]) -> str:
    """One rectangular table. Every line names its data and carries the notes that concern it."""
    out = io.StringIO()
    writer = csv.DictWriter(out, _CSV_FIELDS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for line in (line for part in table for line in _lines(part)):
        writer.writerow({name: _inert(value) for name, value in line.items()})
    return out.getvalue().removesuffix("\n")


def _lines(summary: Summary) -> Iterator[dict[str, Any]]:
    results = summary.results
    rows = {row.key: row for row in results.rows}
    comparisons = {(c.row, c.column): _comparison(summary, c) for c in summary.comparisons}
    for entry in sorted(summary.entries, key=lambda entry: entry.kind != "trained"):
        for column, cell in entry.cells.items():
            line: dict[str, Any] = {}
            if entry.kind == "trained":
                runs = rows[entry.key].runs
                line |= comparisons.get((entry.key, column), {}) | _cost(summary, entry.key)
                run_ids = (each.run_id or "" for run in runs for each in run.trials)
                line |= {"seeds": len(runs), "run_ids": " ".join(run_ids)}
                line |= {"tuned": assignments(rows[entry.key].tuned)}
            yield line | {
                "study": results.name,
                "data": results.data.name,
                "split": results.data.split,
                "across": summary.value,
                "metric": summary.column(column).metric.name,
                "kind": entry.kind,
                "key": entry.key,
                "label": entry.label,
                "column": column,
                **{k: len(v) if isinstance(v, tuple) else v for k, v in vars(cell).items()},
                "notes": " ".join(entry.remarks + summary.notes),
            }


def jsonable(value: Any) -> Any:
    """A value that strict JSON can hold. Paths become names, and NaN or infinity becomes text."""
    if value is None or type(value) is int or (type(value) is str and value.isascii()):
        return value  # most are, and the tests below are slow
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if dataclasses.is_dataclass(value):
        stored = (each for each in dataclasses.fields(value) if not each.metadata.get("exclude"))
        value = {each.name: getattr(value, each.name) for each in stored}
    if isinstance(value, Mapping):
        return {encodable(str(key)): jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(each) for each in value]
    if isinstance(value, PurePath):
        return encodable(value.name)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int) else encodable(str(value))


def _entry(summary: Summary, entry: Entry) -> dict[str, Any]:
    aliases = {c.alias: entry.cells[c.key] for c in summary.columns if c.alias}
    return {"key": entry.key, "label": entry.label, "columns": {**entry.cells, **aliases}}


def _row(summary: Summary, entry: Entry, row: RowResults) -> dict[str, Any]:
    return {
        "model": row.model,
        "parent": row.parent,
        "seeds": [run.seed for run in row.runs],
        "run_ids": [each.run_id for run in row.runs for each in run.trials],
        "missing": row.missing,
        "outdated": row.outdated,
        "tuned": row.tuned,
        "stop": row.stop,
        "notes": entry.remarks,
        "cost": _cost(summary, row.key) or None,
    }


def _cost(summary: Summary, key: str) -> dict[str, Any]:
    if summary.results.imported or not (cost := summary.costs.get(key)):
        return {}
    return {
        "trial_seconds": cost.trial,
        "stage_seconds": cost.stages,
        "seconds_per_answer": cost.per_answer,
        "hardware": cost.hardware,
    }


def _interval(interval: Interval | None) -> dict[str, Any]:
    return {each.name: getattr(interval, each.name, None) for each in dataclasses.fields(Interval)}


def _effect(effect: Effect) -> dict[str, Any]:
    own = {name: value for name, value in vars(effect).items() if name != "interval"}
    return own | _interval(effect.interval)


def _comparison(summary: Summary, comparison: Comparison) -> dict[str, Any]:
    paired_by = "position" if comparison.by_position else "id"
    return {
        "row": comparison.row,
        "parent": comparison.parent,
        "column": comparison.column,
        "metric": summary.column(comparison.column).metric.name,
        "finding": comparison.finding,
        "sentence": sentence(summary, comparison),
        "p_finding": comparison.p_finding,
        "chance": comparison.chance,
        "no_worse": comparison.no_worse,
        "method": comparison.method,
        "n": comparison.examples,
        "clusters": comparison.clusters,
        "paired_by": {"seeds": None, "folds": "fold"}.get(comparison.method, paired_by),
        "difference": comparison.difference,
        **_interval(comparison.interval),
        "p_holm": comparison.p_holm,
        "detectable": comparison.detectable,
        "seed_noise": comparison.seed_noise,
        "paper_difference": comparison.published,
        "other_mix": comparison.claim and comparison.claim.other_mix,
        "verdict": comparison.verdict,
        "verdict_on": comparison.verdict and summary.scope,
        "withheld": comparison.withheld or None,
        "seeds_compared": comparison.look and comparison.look.seeds,
        "stopped": comparison.stopped,
        "limited_by": comparison.limited_by,
        "more_seeds": comparison.more_seeds,
    }


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula. Negative numbers stay numbers."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
