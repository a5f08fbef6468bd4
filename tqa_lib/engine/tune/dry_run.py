"""What tuning a table would run and what it would reuse. Starts nothing and writes nothing."""

import json
from pathlib import Path
from typing import Any

import optuna
from optuna.samplers import RandomSampler
from tabulate import tabulate

from tqa_lib.engine.plan.declaration import Plan
from tqa_lib.engine.plan.dry_run import later_trials, may_follow, reasons
from tqa_lib.engine.plan.estimates import Estimates, duration
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.seeds import SeedPlanner, seed_planners
from tqa_lib.engine.search.draws import suggested
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.tune.row_search import RowSearch
from tqa_lib.engine.tune.tuner import Tuner


class Forecast:
    """Until a row's search has ended its config is unknown, so all its seeds count as due."""

    def __init__(self, tuner: Tuner, workspace: Workspace, reuse: Reuse) -> None:
        self._tuner, self._workspace, self._reuse = tuner, workspace, reuse
        self._rows: list[dict[str, Any]] = []
        self._decided: list[Job] = []
        self.due: list[Job] = []
        """A job that stands for each trial that is due, the first being one that can run now."""
        self._tuning = {"run": 0, "reused": 0}
        self._counted: set[Path] = set()
        self._later = 0
        final = []
        for plan, searches in zip(tuner.plans, tuner.searches, strict=True):
            tuning = {key: self._search(plan, key, search) for key, search in searches.items()}
            self._later += self._later_seeds(plan, is_tuned=not any(tuning.values()))
            prefix = f"{plan.manifest.across.value}/" if plan.manifest.across else ""
            labels = {row.key: row.label for row in plan.manifest.rows}
            for key, count in tuning.items():
                jobs = plan.trials[key]
                due = [job for job in jobs if count or not reuse.find(job).is_stored]
                final += due
                self._decided += [] if count else jobs
                counts = {"tuning": count, "run": len(due), "reused": len(jobs) - len(due)}
                self._rows.append({"key": prefix + key, "label": labels[key], **counts})
        self.due += {job.key: job for job in final}.values()

    def _search(self, plan: Plan, key: str, search: RowSearch | None) -> int:
        """How many trials the row's search lacks. If none, the row gets its best settings."""
        repeats = self._tuner.request.repeats
        trials = search.journal.trials() if search else []
        lacking = search.due(trials) * repeats if search else 0
        if search and search.journal.folder not in self._counted:
            self._counted.add(search.journal.folder)
            self._tuning["run"] += lacking
            self._tuning["reused"] += search.budget * repeats - lacking
            draw = suggested(optuna.create_study(sampler=RandomSampler(0)).ask())
            point = search.objective.point(draw)
            self.due += search.objective.jobs(len(trials), point)[:1] * lacking
        if not lacking:
            self._tuner.choose(plan, key, search, trials)
        return lacking

    def _later_seeds(self, plan: Plan, is_tuned: bool) -> int:
        """The most trials that `--seeds auto` may add, after the looks that can be taken now."""
        if not any(row.stop for row in plan.manifest.rows):
            return 0
        if not is_tuned:
            return len(list(SeedPlanner(plan, self._workspace, self._reuse).ahead()))
        return later_trials(seed_planners([plan], self._workspace, self._reuse), self._reuse)

    def describe(self, slots: int | None, as_json: bool) -> str:
        manifest, reuse = self._tuner.plans[0].manifest, self._reuse
        stored = len({job.key for job in self._decided if reuse.find(job).is_stored})
        run, reused = len(self.due), self._tuning["reused"] + stored
        costs = list(map(Estimates(self._workspace, reuse.finished).seconds, self.due))
        known = [cost for cost in costs if cost is not None]
        seconds = sum(known) * run / len(known) / min(slots or 1, run) if known else None
        why = [*self._tuner.reasons(), *reasons(self._decided, reuse)]
        if as_json:
            summary = {
                "data": {"name": manifest.data.name, "split": manifest.data.split},
                "trials": {"run": run, "reused": reused, "failed": 0},
                "tuning": self._tuning,
                "later_trials": self._later,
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
        if self._later:
            lines.append(may_follow(self._later))
        return "\n".join(lines)
