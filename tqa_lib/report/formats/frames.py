"""Results as data frames. Values are as the trials gave them, never times 100."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tqa_lib.report.results import Results, Run


def trials(results: Results) -> pd.DataFrame:
    """A line for each finished trial."""
    runs = _runs(results)
    first = results.metric.name
    metrics = [run.outcomes.metrics | {first: run.outcomes.mean()} for _, run in runs]
    declared = [first, *(metric.name for metric in results.metrics)]
    own = pd.DataFrame([_about(*each) for each in runs], columns=["row", "seed"])
    traces = pd.DataFrame({"run_id": [run.run_id for _, run in runs]})
    if any(run.outdated for _, run in runs):
        traces["outdated"] = [run.outdated for _, run in runs]
    measured = _apart(_frame(metrics, declared), "metric", [*own, *traces])
    settings = pd.DataFrame([run.config for _, run in runs])
    settings = _apart(settings, "config", [*own, *traces, *measured])
    return pd.concat([own["row"], settings, own["seed"], measured, traces], axis=1)


def examples(results: Results) -> pd.DataFrame:
    """A line for each example of each finished trial that scored examples."""
    frames = [
        pd.DataFrame(
            _about(key, run)
            | {"id": each.ids, "group": each.groups, "cluster": each.clusters, "score": each.scores}
            | ({} if each.predictions is None else {"prediction": each.predictions})
        )
        for key, run in _runs(results)
        if not (each := run.outcomes).single
    ]
    if not frames:
        return pd.DataFrame(columns=["row", "seed", "id", "group", "cluster", "score"])
    return pd.concat(frames, ignore_index=True)


def curves(results: Results) -> pd.DataFrame:
    """A line for each epoch that a finished trial reported."""
    epochs = [(_about(key, run), epoch) for key, run in _runs(results) for epoch in run.history]
    own = pd.DataFrame([about for about, _ in epochs], columns=["row", "seed"])
    reported = _frame([epoch for _, epoch in epochs], ["epoch"]).astype({"epoch": int})
    return pd.concat([own, _apart(reported, "metric", own)], axis=1)


def _runs(results: Results) -> list[tuple[str, Run]]:
    return [(row.key, run) for row in results.rows for run in row.runs]


def _about(key: str, run: Run) -> dict[str, Any]:
    return {"row": key, "seed": run.seed}


def _frame(lines: list[Any], first: list[str]) -> pd.DataFrame:
    names = dict.fromkeys([*first, *(name for line in lines for name in line)])
    return pd.DataFrame(lines, columns=list(names))


def _apart(frame: pd.DataFrame, prefix: str, taken: Iterable[str]) -> pd.DataFrame:
    """The frame, with `prefix.` before each of its names that is taken."""
    taken = set(taken)
    for name in [name for name in frame if name in taken]:
        free = name
        while free in taken or free in frame:
            free = f"{prefix}.{free}"
        frame = frame.rename(columns={name: free})
    return frame
