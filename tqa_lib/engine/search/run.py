"""A search from start to end: explore on held-out data, then confirm the best on fresh seeds."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout

from tqa_lib.base import files
from tqa_lib.base.progress import console
from tqa_lib.engine.plan.declaration import declare, plan
from tqa_lib.engine.plan.rows import variants
from tqa_lib.engine.plan.settings.configs import plain
from tqa_lib.engine.plan.settings.overrides import ConfigFile, Overrides
from tqa_lib.engine.runner import Runner
from tqa_lib.engine.search.continuing import changes
from tqa_lib.engine.search.exploration import Exploration
from tqa_lib.engine.search.journal import SEED, Journal, Setting, best_trial, counted
from tqa_lib.engine.search.spaces import Point, sample
from tqa_lib.engine.store.assemble import assemble
from tqa_lib.engine.store.searches import BUDGET
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.sweep import count, run_plan
from tqa_lib.engine.tracking.study_run import StudyRun
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.hashing import digest
from tqa_lib.report.results import Results, TrialCounts
from tqa_lib.spec.data import Data
from tqa_lib.spec.settings import flatten
from tqa_lib.spec.study import Row, Study


@dataclass(frozen=True)
class Found:
    summary: dict[str, Any]
    counts: TrialCounts
    """Of the searched trials alone."""
    confirmation: Results | None
    """None if no trial ran to its end."""
    journal: Path
    config_file: Path
    searched: Callable[[], Results]
    """The trials that ran to their end, a row each."""


def run_search(
    journal: Journal, setting: Setting, reported: Data, total: int, seeds: int, runner: Runner
) -> Found:
    config_file = journal.folder / "best.json"
    with _only_search(journal.folder):
        study = journal.open()
        files.write_text(journal.folder / BUDGET, f"{total}\n")
        exploration = Exploration(study, setting, runner, total)
        earlier = counted(study)
        exploration.run()
        if any(ending.kind != "reused" for ending in exploration.endings):
            runner.reuse.forget_files()  # an input may have been edited while the trials ran
            journal.outdated = in_brief(changes(study, setting, runner.planner, runner.reuse))
        summary = journal.summary(study)
        files.write_text(journal.folder / "search.json", json.dumps(summary, indent=1) + "\n")
        best = best_trial(study)
        point = sample(_replay(best), setting.spaces, setting.overrides) if best else None
        if point:
            _config_file(point).write(config_file)
    counts = count(exploration.endings)
    counts = dataclasses.replace(counts, reused=counts.reused + earlier)
    runner.mirror.flush(search_run(journal.folder, summary))
    confirmation = _confirm(point, setting, reported, seeds, runner) if point else None
    if confirmation and (outdated := summary.get("outdated")):
        note = f"The search's trials come from older code or inputs: {outdated}."
        confirmation = dataclasses.replace(confirmation, notes=(*confirmation.notes, note))
    searched = functools.partial(_as_results, study, setting, runner.workspace)
    return Found(summary, counts, confirmation, journal.file, config_file, searched)


@contextmanager
def _only_search(folder: Path) -> Iterator[None]:
    """Two commands on one study take turns, or each would think the other's trials abandoned."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        console.print("Another command is running this search. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _as_results(study: optuna.Study, setting: Setting, workspace: Workspace) -> Results:
    complete = study.get_trials(False, (optuna.trial.TrialState.COMPLETE,))
    model = setting.spaces[0].model
    rows = Study(setting.search.name, model, [Row(f"trial_{each.number}") for each in complete])
    manifest = declare(
        rows, variants(rows, Overrides()) if complete else {}, setting.data, Overrides()
    )
    for row, trial in zip(manifest.rows, complete, strict=True):
        row.trials = {SEED: trial.user_attrs["identity"]}
    return assemble(workspace, manifest, manifest.rows)


def _replay(trial: optuna.trial.FrozenTrial) -> Any:
    return optuna.trial.FixedTrial(trial.params)


def _config_file(point: Point) -> ConfigFile:
    """Everything in which the point differs from its model's defaults."""
    defaults, settings = plain(flatten(point.model.config)), plain(flatten(point.config))
    differing = {k: v for k, v in settings.items() if v != defaults.get(k) or k in point.changes}
    return ConfigFile(model=point.model.name, settings=differing)


def _confirm(point: Point, setting: Setting, data: Data, seeds: int, runner: Runner) -> Results:
    """The winner's held-out score is flattered by its luck, so it is measured again."""
    model, overrides = point.model, setting.overrides
    chosen = ", ".join(f"{name}={_short(value)}" for name, value in point.changes.items())
    rows = [
        Row("defaults", f"{model.name}, defaults"),
        Row("best", f"{model.name}, best of the search", point.changes, parent="defaults"),
    ]
    name = setting.search.name
    study = Study(name, model, rows, title=f"{name}: the best config on fresh seeds")
    settings = flatten(model.config)
    base = overrides.base if overrides.base and overrides.base.is_for(model) else None
    own = Overrides(base, {k: v for k, v in overrides.fixed.items() if k in settings})
    fresh = range(SEED + 1, SEED + 1 + seeds)
    planned = plan(study, runner.planner, lambda: data, own, rows=None, seeds=fresh)
    results = run_plan(planned, runner)
    return dataclasses.replace(results, notes=(*results.notes, f"The best config: {chosen}."))


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def search_run(folder: Path, summary: dict[str, Any]) -> StudyRun:
    best = summary["best"]
    return StudyRun(
        place=folder,
        kind="search",
        study=summary["name"],
        name=f"{summary['name']} history on {summary['data']['name']}",
        state=digest(summary),
        write=functools.partial(_write_artifacts, folder, summary),
        metrics={"best_held_out": best["value"]} if best else {},
        failed=not best,
        rows=_by_ending(summary),
    )


def _by_ending(summary: dict[str, Any]) -> dict[str, list[str]]:
    """A config that was tried twice has one run, which shows how it ended last."""
    endings = {each["identity"]: each["state"] for each in summary["trials"] if "identity" in each}
    if summary["best"] and "identity" in summary["best"]:
        endings[summary["best"]["identity"]] = "best"
    return {end: [each for each in endings if endings[each] == end] for end in endings.values()}


def _write_artifacts(source: Path, summary: dict[str, Any], folder: Path) -> None:
    from tqa_lib.report.plots.searches import search_plot  # matplotlib is slow to import

    search_plot(summary).savefig(folder / "history_and_importance.png")
    for file in filter(Path.exists, (source / "search.json", source / "best.json")):
        (folder / file.name).write_bytes(file.read_bytes())
