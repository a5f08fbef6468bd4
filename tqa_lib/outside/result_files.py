"""Reading the JSON or CSV file in which a program leaves its metrics, or each example's score."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tqa_lib.outside.printed import number
from tqa_lib.spec.outcomes import Outcomes

Line = dict[str, Any]
"""Values by name, in lower case. Those of nested objects have dotted names."""

_SEPARATORS = ",;\t"
_LARGEST = 1 << 30
_SUMMARIES = {"average", "avg", "mean", "overall", "sum", "total"}


def read_lines(path: Path) -> list[Line]:
    """A CSV file's rows, or the objects of a JSON or JSON Lines file."""
    if path.stat().st_size > _LARGEST:
        raise ValueError(f"{path.name} is larger than 1 GB")
    text = path.read_text(encoding="utf-8-sig").strip()
    try:
        return list(_json_lines(text) if text.startswith(("{", "[")) else _csv_lines(text))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error


def values_of(name: str, lines: list[Line]) -> list[Any]:
    """A metric's values in order, without the lines that have none."""
    return [value for line in lines if (value := line.get(name.lower())) not in (None, "")]


def read_scores(path: Path, metric: str, metrics: Mapping[str, float]) -> Outcomes:
    lines = read_lines(path)
    names = list(lines[0]) if lines else []
    column = next((n for n in (metric.lower(), "score", "correct", "") if n in names), None)
    if column is None:
        raise ValueError(
            f"{path.name} needs a column named score or {metric}, and has: {', '.join(names)}"
        )
    truth = {"true": 1.0, "false": 0.0}
    scores = [truth.get(str(v := line.get(column)).lower(), number(v)) for line in lines]
    if None in scores:
        place = scores.index(None)
        raise ValueError(f"score {place + 1} in {path.name} is {lines[place].get(column)!r}")
    if len(lines) > 1 and _SUMMARIES & {str(value).lower() for value in lines[-1].values()}:
        *others, last = np.array(scores, dtype=float)
        if np.isclose(last, [np.sum(others), np.mean(others)], rtol=0.01).any():
            raise ValueError(f"the last row of {path.name} sums up the others, and is no example")
    named = {
        f"{name}s": [str(line.get(name, "")) for line in lines]
        for name in ("id", "group", "cluster")
        if any(line.get(name, "") != "" for line in lines)
    }
    return Outcomes(scores, **named, metrics=metrics)  # type: ignore[arg-type]


def _json_lines(text: str) -> Iterator[Line]:
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        value, position = decoder.raw_decode(text, position)
        while position < len(text) and text[position].isspace():
            position += 1
        for each in value if isinstance(value, list) else [value]:
            yield from _unstacked(dict(_flat(each, "")))


def _flat(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        yield from _flat(inner, f"{name}.{key}".removeprefix(".").strip().lower())


def _unstacked(line: Line) -> Iterator[Line]:
    """`{"loss": [3, 2]}` holds two lines, as a training history does."""
    lists = {name: value for name, value in line.items() if isinstance(value, list)}
    length = max(map(len, lists.values()), default=0)
    for place in range(length - 1):
        yield {name: values[place] for name, values in lists.items() if place < len(values)}
    last = {
        name: values[-1] if len(values) == length > 0 else None for name, values in lists.items()
    }
    yield line | last


def _csv_lines(text: str) -> Iterator[Line]:
    header = text.partition("\n")[0]
    separator = max(_SEPARATORS, key=header.count)
    rows = (
        [cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=separator)
    )
    filled = [row for row in rows if any(row)]
    has_header = bool(filled) and (len(filled[0]) > 1 or number(filled[0][0]) is None)
    names = [name.lower() for name in filled.pop(0)] if has_header else [""]
    for place, row in enumerate(filled, start=1 + has_header):
        if any(row[len(names) :]):
            raise ValueError(f"row {place} has more values than there are columns")
        yield dict(zip(names, row, strict=False))
