"""A grid's main effects and interactions. The grid is found from the rows' settings."""

import itertools
import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tqa_lib.report.results import Results, RowResults
from tqa_lib.report.stats.columns import TableColumn
from tqa_lib.report.stats.intervals import Interval, holm
from tqa_lib.report.stats.pairing import pairing
from tqa_lib.report.stats.samples import Method, line_up
from tqa_lib.report.stats.sequential import at_last_look, estimate
from tqa_lib.spec.json_values import json_value


@dataclass(frozen=True)
class Change:
    """A setting's move from its value in the grid's first row to another."""

    setting: str
    reference: str
    value: str


@dataclass(frozen=True)
class Effect:
    """In one column, and averaged over the grid's other settings.

    With one change, what it adds. With two, what both add beyond the sum of what each does alone.
    """

    changes: tuple[Change, ...]
    column: str
    estimate: float
    method: Method
    seeds: int
    interval: Interval | None
    p_holm: float | None = None


def grid_effects(results: Results, columns: Sequence[TableColumn]) -> tuple[Effect, ...]:
    """Nothing unless the finished rows hold each combination of two or more settings once.

    Each effect is worked out seed by seed. Rows of one seed may share their luck, entirely so if a
    setting does nothing, and counting them as independent would make intervals too narrow.
    """
    rows = sorted((row for row in results.rows if row.runs), key=lambda row: row.parent is not None)
    factors = _factors(rows, results.tuning.space if results.tuning else ())
    if not factors or any(pairing(row.runs, rows[0].runs).refusal for row in rows[1:]):
        return ()
    contrasts = list(_contrasts(factors))
    return tuple(effect for column in columns for effect in _effects(rows, contrasts, column))


def _effects(
    rows: Sequence[RowResults],
    contrasts: Sequence[tuple[tuple[Change, ...], NDArray]],
    column: TableColumn,
) -> list[Effect]:
    runs, look = at_last_look(rows)
    by_seed = [
        {run.seed: run for run in own if column.value(run.outcomes) is not None} for own in runs
    ]
    seeds = [seed for seed in by_seed[0] if all(seed in own for own in by_seed)]
    if not seeds or not (sample := line_up([[own[s] for s in seeds] for own in by_seed], column)):
        return []
    figures, effects = np.stack(sample.rows), []
    for changes, weights in contrasts:
        plus, minus = (np.tensordot(np.maximum(w, 0), figures, 1) for w in (weights, -weights))
        size = float(sample.by_seed(plus - minus).mean())
        found = estimate(sample, plus, minus, look, same_seeds=True)
        interval = found.interval if found else None
        effects.append(Effect(changes, column.key, size, sample.method, len(seeds), interval))
    adjusted = holm([effect.interval.p if effect.interval else None for effect in effects])
    return [replace(effect, p_holm=p) for effect, p in zip(effects, adjusted, strict=True)]


def _factors(rows: Sequence[RowResults], tuned: Collection[str]) -> dict[str, list[str]]:
    """Each setting's value in each row. Settings that always change together count as one."""
    if len(rows) < 4 or len({row.model for row in rows}) > 1:
        return {}
    together: dict[tuple[int, ...], dict[str, list[str]]] = {}
    for name in sorted({name for row in rows for name in row.runs[0].config}):
        if any(f"{name}.".startswith(f"{each}.") for each in tuned):
            continue
        seen = [{_text(run.config.get(name)) for run in row.runs} for row in rows]
        values = [min(own) for own in seen]
        if len(set(values)) > 1 and all(len(own) == 1 for own in seen):
            together.setdefault(tuple(map(values.index, values)), {})[name] = values
    combinations = math.prod(len(set(pattern)) for pattern in together)
    if len(together) < 2 or not combinations == len(rows) == len(set(zip(*together, strict=True))):
        return {}
    return {
        " & ".join(same): [" & ".join(values) for values in zip(*same.values(), strict=True)]
        for _, same in sorted(together.items())  # the slowest to change first, as a grid is written
    }


def _text(value: object) -> str:
    if isinstance(value, str | bool | None):
        return str(value)
    return json.dumps(json_value(value), ensure_ascii=False)


def _contrasts(factors: dict[str, list[str]]) -> Iterator[tuple[tuple[Change, ...], NDArray]]:
    """The weight of each row in each main effect, and then in each interaction of two settings."""
    signs = {
        Change(name, values[0], level): np.array([(v == level) - (v == values[0]) for v in values])
        for name, values in factors.items()
        for level in list(dict.fromkeys(values))[1:]
    }
    for count in (1, 2):
        for changes in itertools.combinations(signs, count):
            if len({change.setting for change in changes}) == count:
                weights = np.prod([signs[change] for change in changes], axis=0)
                yield changes, weights * 2**count / np.count_nonzero(weights)
