"""What a plan would run and what it would reuse. Starts nothing and writes nothing."""

import json
from typing import Any

from tabulate import tabulate

from tqa_lib.engine.plan.estimates import Estimates, duration
from tqa_lib.engine.plan.schedule import is_finished
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.sweep import Plan


def describe(plan: Plan, workspace: Workspace, slots: int | None, as_json: bool) -> str:
    """`slots` is how many trials run at once, where that is known without joining a cluster."""
    trials = plan.jobs()
    due = {j.identity: j for j in trials if not is_finished(workspace.folder(j.identity), j)}
    stages = {stage.identity: stage for job in due.values() for stage in job.upstream()}
    due_stages = [s for s in stages.values() if not is_finished(workspace.folder(s.identity), s)]
    work = [*due.values(), *due_stages]
    costs = list(map(Estimates(workspace).seconds, work))
    known = [cost for cost in costs if cost is not None]
    seconds = None
    if known or not work:
        seconds = sum(known) * len(work) / max(len(known), 1) / max(min(slots or 1, len(work)), 1)

    labels = {row.key: row.label for row in plan.manifest.rows}
    rows = []
    for key, jobs in plan.trials.items():
        run = sum(job.identity in due for job in jobs)
        rows.append({"key": key, "label": labels[key], "run": run, "reused": len(jobs) - run})
    data = plan.manifest.data
    summary: dict[str, Any] = {
        "data": {"name": data.name, "split": data.split},
        "trials": {"run": len(due), "reused": len(trials) - len(due), "failed": 0},
        "stages": {"run": len(due_stages), "reused": len(stages) - len(due_stages)},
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
    ]
    if work and seconds is None:
        lines.append("There are no earlier runs on this data to estimate the time from.")
    elif work and seconds is not None:
        pace = f"{slots} at a time" if slots else "one at a time"
        lines.append(f"Going by earlier runs, that takes about {duration(seconds)}, {pace}.")
    return "\n".join(lines)
