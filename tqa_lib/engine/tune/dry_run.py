"""What tuning a table would run and what it would reuse. Starts nothing and writes nothing."""

import json
from typing import Any

import optuna
from optuna.samplers import RandomSampler
from tabulate import tabulate

from tqa_lib.engine.plan.dry_run import reasons
from tqa_lib.engine.plan.estimates import Estimates, duration
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.search.draws import suggested
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.tune.tuner import Tuner


class Forecast:
    """Until a row's search has ended its config is unknown, so all its seeds count as due."""

    def __init__(self, tuner: Tuner, reuse: Reuse) -> None:
        self._tuner, self._reuse = tuner, reuse
        self._rows: list[dict[str, Any]] = []
        self._decided: list[Job] = []
        self.due: list[Job] = []
        """A job that stands for each trial that is due, the first being one that can run now."""
        self._tuning = {"run": 0, "reused": 0}
        later, seen = [], set()
        for plan, searches in zip(tuner.plans, tuner.searches, strict=True):
            prefix = f"{plan.manifest.across.value}/" if plan.manifest.across else ""
            labels = {row.key: row.label for row in plan.manifest.rows}
            for key, search in searches.items():
                trials = search.journal.trials() if search else []
                tuning = search.due(trials) * tuner.request.repeats if search else 0
                if search and search.journal.folder not in seen:
                    seen.add(search.journal.folder)
                    self._tuning["run"] += tuning
                    self._tuning["reused"] += search.budget * tuner.request.repeats - tuning
                    draw = suggested(optuna.create_study(sampler=RandomSampler(0)).ask())
                    point = search.objective.point(draw)
                    self.due += search.objective.jobs(len(trials), point)[:1] * tuning
                if not tuning:
                    tuner.choose(plan, key, search, trials)
                    self._decided += plan.trials[key]
                jobs = plan.trials[key]
                due = [job for job in jobs if tuning or not reuse.find(job).is_stored]
                later += due
                counts = {"tuning": tuning, "run": len(due), "reused": len(jobs) - len(due)}
                self._rows.append({"key": prefix + key, "label": labels[key], **counts})
        self.due += {job.key: job for job in later}.values()

    def describe(self, workspace: Workspace, slots: int | None, as_json: bool) -> str:
        manifest, reuse = self._tuner.plans[0].manifest, self._reuse
        stored = len({job.key for job in self._decided if reuse.find(job).is_stored})
        run, reused = len(self.due), self._tuning["reused"] + stored
        costs = list(map(Estimates(workspace, reuse.finished).seconds, self.due))
        known = [cost for cost in costs if cost is not None]
        seconds = sum(known) * run / len(known) / min(slots or 1, run) if known else None
        why = [*self._tuner.reasons(), *reasons(self._decided, reuse)]
        if as_json:
            summary = {
                "data": {"name": manifest.data.name, "split": manifest.data.split},
                "trials": {"run": run, "reused": reused, "failed": 0},
                "tuning": self._tuning,
                "reasons": why,
                "estimated_seconds": seconds if run else 0.0,
                "rows": [{**row, "run_ids": [], "columns": {}} for row in self._rows],
            }
            return json.dumps(summary, indent=2)
        lines = [
            f"{manifest.title}, on {manifest.data.name} ({manifest.data.split})\n",
            tabulate(self._rows, headers="keys", disable_numparse=True),
            f"\nTrials to run: {run}, of which {self._tuning['run']} for tuning. Reused: {reused}.",
            *why,
        ]
        if seconds is not None:
            pace = f"{slots} at a time" if slots else "one at a time"
            lines.append(f"Going by earlier runs, that takes about {duration(seconds)}, {pace}.")
        return "\n".join(lines)
