"""From the results of each fold to one table, in which a seed's folds are one run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from statistics import fmean
from typing import Any

import numpy as np

from tqa_lib.report.results import (
    NEVER_RUN,
    BaselineResults,
    FoldRun,
    Results,
    RowResults,
    Run,
    TrialCounts,
    Tuned,
)
from tqa_lib.spec.outcomes import Outcomes
from tqa_lib.spec.program import FOLD

_ALIKE = "Every run scored the same in all its folds. Check that the fold reaches the training."


def pooled_folds(folds: Sequence[Results]) -> Results:
    """Without cross-validation there is one, which stays as it is."""
    if (first := folds[0]).data.fold is None:
        return first
    if [each.data.fold for each in folds] != list(range(first.data.folds or 0)):
        raise ValueError(f"the stored table {first.name} lacks some of its folds")
    by_key = [{row.key: row for row in each.rows} for each in folds]
    labels = {row.key: row.label for each in folds for row in each.rows}
    rows = tuple(
        pooled_row([own.get(key) or RowResults(key, label, ()) for own in by_key])
        for key, label in labels.items()
    )
    baselines, notes = _baselines(folds)
    runs = [run for row in rows for run in row.runs]
    notes += [_ALIKE] * (bool(runs) and all(len({f.score for f in r.folds}) == 1 for r in runs))
    return replace(
        first,
        data=first.data.in_fold(None, first.data.folds),
        rows=rows,
        baselines=tuple(baselines),
        trials=TrialCounts(*map(sum, zip(*(astuple(each.trials) for each in folds), strict=True))),
        notes=tuple(dict.fromkeys([*(note for each in folds for note in each.notes), *notes])),
        diffs={name: diff for each in folds for name, diff in each.diffs.items()},
    )


def pooled_row(folds: Sequence[RowResults]) -> RowResults:
    """A seed has a score only if all its folds have one."""
    if len(folds) == 1:
        return folds[0]
    by_seed = [{run.seed: run for run in each.runs} for each in folds]
    runs, missing = [], {}
    for seed in sorted(set().union(*by_seed, *(each.missing for each in folds))):
        lacking = (at for at, own in enumerate(by_seed) if seed not in own)
        if causes := {at: folds[at].missing.get(seed, NEVER_RUN[0]) for at in lacking}:
            failures = (f"fold {at}: {why}" for at, why in causes.items() if why not in NEVER_RUN)
            missing[seed] = next(failures, NEVER_RUN[0])
            continue
        try:
            runs.append(_run([own[seed] for own in by_seed]))
        except ValueError as error:
            missing[seed] = str(error)
    tuned = [each.tuned for each in folds if each.tuned]
    return replace(
        folds[0],
        runs=tuple(runs),
        missing=missing,
        diverged=tuple(sorted({seed for each in folds for seed in each.diverged})),
        tuned=_tuned(tuned) if tuned else None,
    )


def _run(folds: Sequence[Run]) -> Run:
    def brief(run: Run) -> FoldRun:
        finite = {name: v for name, v in run.outcomes.metrics.items() if math.isfinite(v)}
        return FoldRun(run.identity, run.run_id, run.outcomes.mean(), finite)

    first, config = folds[0], _each_or_all([run.config for run in folds])
    return replace(
        first,
        outcomes=_outcomes([run.outcomes for run in folds]),
        config={name: v for name, v in config.items() if name != FOLD or v == first.config[name]},
        seconds=sum(run.seconds for run in folds),
        stage_seconds={stage: s for run in folds for stage, s in run.stage_seconds.items()},
        history=tuple(_history(folds)),
        outdated=_any(run.outdated for run in folds),
        hardware=_all(run.hardware for run in folds),
        device=_all(run.device for run in folds),
        files="".join(run.files for run in folds),
        in_order=all(run.in_order for run in folds),
        folds=tuple(map(brief, folds)),
    )


def _outcomes(folds: Sequence[Outcomes]) -> Outcomes:
    """Examples are put end to end. Any figure of a whole fold is averaged over the folds."""
    metrics = _means([each.metrics for each in folds])
    mean = fmean(each.mean() for each in folds)
    if all(each.single for each in folds):
        return Outcomes([mean], metrics=metrics)
    scores, ids, groups, clusters = (
        np.concatenate([getattr(each, name) for each in folds])
        for name in ("scores", "ids", "groups", "clusters")
    )
    if all(each.positional for each in folds):
        positions = np.arange(len(ids)).astype(str)
        ids, clusters = positions, positions if np.array_equal(ids, clusters) else clusters
    names, counts = np.unique(ids, return_counts=True)
    if len(names) < len(ids):
        raise ValueError(
            f"the example {names[counts.argmax()].item()!r} is scored in {counts.max()} folds. Each"
            " fold must score its own examples, under ids that no other fold uses"
        )
    # Every fold made the same draws, so each is shifted to keep them independent.
    resampled = {
        name: np.mean([np.roll(each.resampled[name], at) for at, each in enumerate(folds)], axis=0)
        for name in folds[0].resampled
        if all(name in each.resampled for each in folds)
    }
    # A metric's function gives each example of a fold that fold's value.
    if any(all(np.all(e.scores == e.metrics[name]) for e in folds) for name in resampled):
        scores = np.full(len(scores), mean)
    named: dict[str, Any] = {"ids": ids, "groups": groups, "clusters": clusters}
    return Outcomes(scores, **named, metrics=metrics, resampled=resampled)


def _history(folds: Sequence[Run]) -> Iterator[dict[str, float]]:
    """The steps that every fold reached. The score is weighted as the final one is."""
    by_step = [{point.get("epoch"): point for point in run.history} for run in folds]
    sizes = [1 if run.outcomes.resampled else len(run.outcomes) for run in folds]
    for step in by_step[0]:
        if step is not None and all(step in own for own in by_step):
            points = [own[step] for own in by_step]
            means = _means(points) | {"epoch": step}
            if "score" in means:
                means["score"] = fmean([point["score"] for point in points], sizes)
            yield means


def _baselines(folds: Sequence[Results]) -> tuple[list[BaselineResults], list[str]]:
    """Those that have scores, and why the others have none."""
    found, notes = [], []
    for first in folds[0].baselines:
        own = [each for fold in folds for each in fold.baselines if each.key == first.key]
        try:
            if len(own) == len(folds):
                outcomes = _outcomes([each.outcomes for each in own])
                outdated = _any(each.outdated for each in own)
                found.append(replace(first, outcomes=outcomes, outdated=outdated))
        except ValueError as error:
            notes.append(f"The baseline {first.key} is left out: {error}.")
    return found, notes


def _tuned(folds: Sequence[Tuned]) -> Tuned:
    """Each fold has had a search of its own, which never saw the examples that it reports."""
    counts = "diverged", "failed", "raced", "out_of_memory", "stopped", "trials"
    totals: dict[str, Any] = {name: sum(getattr(each, name) for each in folds) for name in counts}
    scores = [each.score for each in folds if each.score is not None]
    return replace(
        folds[0],
        **totals,
        settings=_each_or_all([each.settings for each in folds]),
        score=fmean(scores) if len(scores) == len(folds) else None,
        edges={name: edge for each in folds for name, edge in each.edges.items()},
        error=_any(each.error for each in folds),
        outdated=_any(each.outdated for each in folds),
        is_own=all(each.is_own for each in folds),
    )


def _each_or_all(folds: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A setting in which the folds differ has their values, as in "0.1 / 0.01"."""
    values = {name: [each.get(name) for each in folds] for name in folds[0]}
    return {
        name: own[0] if len(set(map(repr, own))) == 1 else " / ".join(map(str, own))
        for name, own in values.items()
    }


def _means(folds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    shared = (name for name in folds[0] if all(name in each for each in folds))
    return {name: sum(each[name] for each in folds) / len(folds) for name in shared}


def _any(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def _all(texts: Iterable[str]) -> str:
    return " and ".join(sorted(set(texts) - {""}))
