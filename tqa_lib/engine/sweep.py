"""From a study's plan to its results: run what is missing, assemble, and log."""

import functools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tqa_lib.engine.baselines import score_baselines
from tqa_lib.engine.plan.declaration import Plan, list_trials
from tqa_lib.engine.plan.schedule import Event
from tqa_lib.engine.runner import Runner
from tqa_lib.engine.store.assemble import assemble
from tqa_lib.engine.store.manifests import Manifest
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.tracking.study_run import StudyRun
from tqa_lib.identity.hashing import digest
from tqa_lib.report.results import Results, TrialCounts


def run_plan(plan: Plan, runner: Runner) -> Results:
    workspace, manifest = runner.workspace, plan.manifest
    list_trials(plan, runner.planner, runner.reuse)
    manifest.save(workspace)
    runner.run(plan.jobs())
    score_baselines(plan, runner)
    endings = [runner.schedule.ended[job.key] for job in plan.jobs()]
    if any(ending.kind != "reused" for ending in endings):
        runner.reuse.forget_files()  # an input may have been edited while the trials ran
    list_trials(plan, runner.planner, runner.reuse)
    manifest.save(workspace)
    runner.mirror.flush()  # so that the results name their runs
    rows = [row for row in manifest.rows if row.key in plan.trials]
    results = assemble(workspace, manifest, rows, counts=count(endings))
    runner.mirror.flush(table_run(manifest, results, workspace))
    return results


def count(endings: Iterable[Event]) -> TrialCounts:
    kinds = Counter(ending.kind for ending in endings)
    return TrialCounts(kinds["finished"] + kinds["pruned"], kinds["reused"], kinds["failed"])


def table_run(manifest: Manifest, results: Results, workspace: Workspace) -> StudyRun:
    runs = {row.key: [run.run_id for run in row.runs] for row in results.rows}
    incidental = {"time", "request", "roots", "script", "sources", "slots"}
    declared = manifest.model_dump(mode="json", exclude=incidental)
    changes = ", ".join(f"{name}={value}" for name, value in results.overrides.items())
    return StudyRun(
        place=manifest.folder(workspace),
        kind="sweep",
        study=results.name,
        name=f"{results.name} table on {results.data.name}" + (f" ({changes})" if changes else ""),
        state=digest([declared, runs]),
        write=functools.partial(_write_bundle, results),
        tags={"tqa.data_fingerprint": results.data.fingerprint},
        failed=bool(results.trials.failed),
    )


def _write_bundle(results: Results, folder: Path) -> None:
    from tqa_lib.report.bundle import write_bundle  # matplotlib is slow to import

    write_bundle(results, folder)
