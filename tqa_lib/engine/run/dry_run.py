"""What a table would run and what it would reuse. Starts nothing and writes nothing."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

from tqa_lib.base.plurals import plural
from tqa_lib.engine.plan.declaration import Plan, by_part, joined
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.seeds import SeedPlanner, is_automatic, seed_planners
from tqa_lib.engine.run.forecast import Forecast, Kind, duration
from tqa_lib.engine.store.workspace import Workspace


@dataclass
class Untuned:
    """What the searches of a tuned table still lack."""

    due: list[Job] = field(default_factory=list)
    """A job that stands for each trial, the first being one that can run now."""
    reused: int = 0
    rows: dict[str, int] = field(default_factory=dict)
    """How many trials each row's search lacks, by `Plan.full_key`."""
    reasons: list[str] = field(default_factory=list)


class DryRun:
    """Until a row's search has ended its config is unknown, so all its seeds count as due."""

    def __init__(self, plans: Sequence[Plan], reuse: Reuse, untuned: Untuned | None = None) -> None:
        self._reuse, self._untuned = reuse, untuned
        self._lacking = untuned.rows if untuned else {}
        self._later = sum(map(self._later_trials, by_part(plans)))
        self._plan = joined(plans)
        self._decided: dict[object, Job] = {}
        due: dict[object, Job] = {}
        for key, jobs in self._plan.trials.items():
            self._decided |= {} if self._lacking.get(key) else {job.key: job for job in jobs}
            due |= {job.key: job for job in self._due_of(key)}
        self.due = [*(untuned.due if untuned else ()), *sorted(due.values(), key=lambda j: j.seed)]

    def describe(self, slots: int | None, as_json: bool) -> str:
        """`slots` is how many trials run at once, where that is known without joining a cluster."""
        summary, manifest = self._summary(slots), self._plan.manifest
        if as_json:
            rows = [{**row, "run_ids": [], "columns": {}} for row in summary["rows"]]
            return json.dumps(summary | {"rows": rows}, indent=2)
        trials, stages = summary["trials"], summary["stages"]["run"]
        tuning = f" ({summary['tuning']['run']} for tuning)" if self._untuned else ""
        lines = [
            f"{manifest.title}, on {manifest.data_name}\n",
            tabulate(summary["rows"], headers="keys", disable_numparse=True),
            f"\nTrials to run: {trials['run']}{tuning}, reused: {trials['reused']}."
            f" Stages to run: {stages}.",
            *summary["reasons"],
            *[in_words(summary["estimated_seconds"], slots)] * bool(self.due),
        ]
        if later := self._later:
            lines += [
                f"Their scores decide how many follow: at most {plural(later, 'more trial')}."
            ]
        return "\n".join(lines)

    def _summary(self, slots: int | None) -> dict[str, Any]:
        reuse, untuned, manifest = self._reuse, self._untuned or Untuned(), self._plan.manifest
        stages = _stages(self.due)
        due_stages = [stage for stage in stages if not reuse.find(stage).is_stored]
        reused = untuned.reused + sum(reuse.find(job).is_stored for job in self._decided.values())
        tuning = {"run": len(untuned.due), "reused": untuned.reused}
        labels, rows = {row.key: row.label for row in manifest.rows}, []
        for key, jobs in self._plan.trials.items():
            run = len(self._due_of(key))
            own = {"tuning": self._lacking[key]} if self._untuned else {}
            rows.append(
                {"key": key, "label": labels[key], **own, "run": run, "reused": len(jobs) - run}
            )
        return {
            "data": {"name": manifest.data.name, "split": manifest.data.split},
            "trials": {"run": len(self.due), "reused": reused, "failed": 0},
            "stages": {"run": len(due_stages), "reused": len(stages) - len(due_stages)},
            **({"tuning": tuning} if self._untuned else {}),
            "later_trials": self._later,
            "reasons": [*untuned.reasons, *reasons(self._decided.values(), reuse)],
            "estimated_seconds": estimate([*self.due, *due_stages], reuse.workspace, slots),
            "rows": rows,
        }

    def _due_of(self, key: str) -> list[Job]:
        jobs = self._plan.trials[key]
        return [j for j in jobs if self._lacking.get(key) or not self._reuse.find(j).is_stored]

    def _later_trials(self, folds: Sequence[Plan]) -> int:
        """The most trials that `--seeds auto` may add, after the looks that can be taken now."""
        reuse, plan = self._reuse, folds[0]
        if is_automatic(plan) and any(self._lacking.get(plan.full_key(key)) for key in plan.trials):
            return len(list(SeedPlanner(folds, reuse).ahead()))
        ahead = {job.key: job for each in seed_planners(folds, reuse) for job in each.ahead()}
        return sum(not reuse.find(job).is_stored for job in ahead.values())


def estimate(jobs: Iterable[Job], workspace: Workspace, slots: int | None) -> float | None:
    return Forecast(workspace).seconds(Counter(map(Kind.of, jobs)), (), slots or 1)


def in_words(seconds: float | None, slots: int | None) -> str:
    if seconds is None:
        return "There are no earlier runs on this data to estimate the time from."
    pace = f"{slots} at a time" if slots else "one at a time"
    return f"Going by earlier runs, that takes about {duration(seconds)}, {pace}."


def reasons(trials: Iterable[Job], reuse: Reuse) -> list[str]:
    """Such as "12 trials: settings.yaml changed", for what is trained again or kept though old."""
    trials = list(trials)
    counts: Counter[tuple[bool, str, str]] = Counter()
    for job in (*trials, *_stages(job for job in trials if not reuse.find(job).is_stored)):
        if (finding := reuse.find(job)).changes:
            counts[finding.is_stored, "stage" if job.stage else "trial", finding.changes] += 1
    return [
        f"{'Keeping' if kept else 'Training again'} {plural(number, kind)}: {changes}"
        for (kept, kind, changes), number in counts.items()
    ]


def _stages(trials: Iterable[Job]) -> list[Job]:
    return list({stage.key: stage for job in trials for stage in job.upstream()}.values())
