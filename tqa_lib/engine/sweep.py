"""A study, from its declaration to its results: plan, run what is missing, assemble, log."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqa_lib.engine.plan.declaration import Manifest, declare, score_baselines
from tqa_lib.engine.plan.jobs import Job, trial_job
from tqa_lib.engine.plan.rows import pick, variants
from tqa_lib.engine.plan.schedule import Event
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.runner import Runner
from tqa_lib.engine.store.assemble import assemble
from tqa_lib.engine.tracking.study_run import StudyRun
from tqa_lib.identity.hashing import digest
from tqa_lib.report.results import Results, TrialCounts
from tqa_lib.spec.data import Data
from tqa_lib.spec.study import Study


@dataclass(frozen=True)
class Plan:
    study: Study
    manifest: Manifest
    trials: dict[str, list[Job]]
    """Each chosen row's trials, by seed."""

    def jobs(self) -> list[Job]:
        """The distinct trials."""
        distinct: dict[str, Job] = {}
        for jobs in self.trials.values():
            for job in jobs:
                distinct.setdefault(job.identity, job)
        return list(distinct.values())


def plan(
    study: Study,
    open_data: Callable[[], Data],
    overrides: Overrides,
    *,
    rows: Sequence[str] | None,
    seeds: Sequence[int],
    precision: str,
) -> Plan:
    declared = variants(study, overrides)
    usual = [key for key, each in declared.items() if not each.row.optional]
    keys = pick("row", rows, list(declared)) if rows else usual
    data = open_data()  # last, since it may download, and a mistyped flag should not wait for that
    trials = {
        key: [
            trial_job(key, declared[key].model, declared[key].config, seed, data, precision)
            for seed in seeds
        ]
        for key in keys
    }
    return Plan(study, declare(study, data, overrides), trials)


def run_plan(plan: Plan, runner: Runner) -> Results:
    workspace = runner.workspace
    plan.manifest.save(workspace)
    runner.run(plan.jobs())
    score_baselines(plan.study, plan.manifest.data, workspace)
    runner.mirror.flush()  # so that the results name their runs
    results = assemble(
        workspace,
        plan.manifest,
        {key: {job.seed: job.identity for job in jobs} for key, jobs in plan.trials.items()},
        counts=count(runner.schedule.ended[job.identity] for job in plan.jobs()),
    )
    runner.mirror.flush(_summary(plan, results, runner))
    return results


def count(endings: Iterable[Event]) -> TrialCounts:
    kinds = Counter(ending.kind for ending in endings)
    return TrialCounts(kinds["finished"] + kinds["pruned"], kinds["reused"], kinds["failed"])


def _summary(plan: Plan, results: Results, runner: Runner) -> StudyRun:
    runs = {row.key: [(run.identity, run.run_id) for run in row.runs] for row in results.rows}
    declared = plan.manifest.model_dump(mode="json", exclude={"time", "origins", "request"})
    changes = ", ".join(f"{name}={value}" for name, value in results.overrides.items())
    return StudyRun(
        place=plan.manifest.folder(runner.workspace),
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
