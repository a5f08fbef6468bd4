"""What a plan would run and what it would reuse. Starts nothing and writes nothing."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tabulate import tabulate

from tqa_lib.base.plurals import plural
from tqa_lib.engine.plan.declaration import Plan
from tqa_lib.engine.plan.estimates import Estimates, duration
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.seeds import SeedPlanner
from tqa_lib.engine.store.workspace import Workspace


def due_jobs(trials: Iterable[Job], reuse: Reuse) -> tuple[list[Job], list[Job]]:
    """The trials that have to run, and all their stages, whether stored or not."""
    due = [job for job in trials if not reuse.find(job).is_stored]
    return due, list({stage.key: stage for job in due for stage in job.upstream()}.values())


def later_trials(planners: Iterable[SeedPlanner], reuse: Reuse) -> int:
    """The most trials that `--seeds auto` may add to those of its next look."""
    ahead = {job.key: job for planner in planners for job in planner.ahead()}
    return len(due_jobs(ahead.values(), reuse)[0])


def may_follow(later: int) -> str:
    return f"Their scores decide how many follow: at most {plural(later, 'more trial')}."


def reasons(trials: Iterable[Job], reuse: Reuse) -> list[str]:
    """Such as "12 trials: settings.yaml changed", for what is trained again or kept though old."""
    counts: Counter[tuple[bool, str, str]] = Counter()
    for job in (*(trials := list(trials)), *due_jobs(trials, reuse)[1]):
        if (finding := reuse.find(job)).changes:
            counts[finding.is_stored, "stage" if job.stage else "trial", finding.changes] += 1
    return [
        f"{'Keeping' if kept else 'Training again'} {plural(number, kind)}: {changes}"
        for (kept, kind, changes), number in counts.items()
    ]


def describe(
    plan: Plan, workspace: Workspace, reuse: Reuse, slots: int | None, later: int, as_json: bool
) -> str:
    """`slots` is how many trials run at once, where that is known without joining a cluster."""
    trials = plan.jobs()
    due, stages = due_jobs(trials, reuse)
    due_stages = [stage for stage in stages if not reuse.find(stage).is_stored]
    work = [*due, *due_stages]
    costs = list(map(Estimates(workspace, reuse.finished).seconds, work))
    known = [cost for cost in costs if cost is not None]
    seconds = None
    if known or not work:
        seconds = sum(known) * len(work) / max(len(known), 1) / max(min(slots or 1, len(work)), 1)

    labels = {row.key: row.label for row in plan.manifest.rows}
    rows = []
    for key, jobs in plan.trials.items():
        run = sum(not reuse.find(job).is_stored for job in jobs)
        rows.append({"key": key, "label": labels[key], "run": run, "reused": len(jobs) - run})
    data = plan.manifest.data
    summary: dict[str, Any] = {
        "data": {"name": data.name, "split": data.split},
        "trials": {"run": len(due), "reused": len(trials) - len(due), "failed": 0},
        "stages": {"run": len(due_stages), "reused": len(stages) - len(due_stages)},
        "later_trials": later,
        "reasons": reasons(trials, reuse),
        "estimated_seconds": seconds,
        "rows": [{**row, "run_ids": [], "columns": {}} for row in rows],
    }
    if as_json:
        return json.dumps(summary, indent=2)

    lines = [
        f"{plan.manifest.title}, on {data.name} ({data.split})\n",
        tabulate(rows, headers="keys", disable_numparse=True),
        f"\nTrials to run: {len(due)}, reused: {len(trials) - len(due)}."
        f" Stages to run: {len(due_stages)}.",
        *summary["reasons"],
    ]
    if work and seconds is None:
        lines.append("There are no earlier runs on this data to estimate the time from.")
    elif work and seconds is not None:
        pace = f"{slots} at a time" if slots else "one at a time"
        lines.append(f"Going by earlier runs, that takes about {duration(seconds)}, {pace}.")
    if later:
        lines.append(may_follow(later))
    return "\n".join(lines)
