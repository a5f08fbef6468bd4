"""Optuna's ask and tell, wired to a schedule, with ASHA to stop the trials that fall behind.

Ray's own `OptunaSearch` records stopped trials as complete, and cannot wait for stages.
"""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.schedule import Event, Key
from tqa_lib.engine.runner import Runner
from tqa_lib.engine.search.journal import Setting, counted
from tqa_lib.engine.search.spaces import sample


class Exploration:
    """Brings a study up to a total of trials."""

    def __init__(self, study: optuna.Study, setting: Setting, runner: Runner, total: int) -> None:
        self.endings: list[Event] = []
        self._study, self._setting, self._runner = study, setting, runner
        self._waiting: dict[Key, list[optuna.Trial]] = defaultdict(list)
        self._abandoned = study.get_trials(False, (TrialState.RUNNING,))
        self._to_ask = max(total - counted(study), len(self._abandoned))
        retried = {trial.user_attrs.get("retry_of") for trial in study.trials}
        for trial in study.get_trials(False, (TrialState.FAIL,)):
            if trial.number not in retried:
                study.enqueue_trial(trial.params, {"retry_of": trial.number})

    def run(self) -> None:
        self._runner.schedule.listeners.append(self._notice)
        try:
            # Trials that are already in the workspace need no Ray.
            while self._to_ask and not self._waiting:
                self._ask()
            if self._waiting:
                self._runner.drain(self._ask, lambda: self._to_ask > 0, self._asha)
        finally:
            self._runner.schedule.listeners.remove(self._notice)

    def _ask(self) -> None:
        # Trials that wait for a stage must not use up the budget before any score is known.
        if self._waiting and len(self._waiting) >= 2 * self._runner.slots():
            return
        trial = self._revive(self._abandoned.pop(0)) if self._abandoned else self._study.ask()
        self._to_ask -= 1
        self._runner.display.expected = self._to_ask
        setting, schedule = self._setting, self._runner.schedule
        point = sample(trial, setting.spaces, setting.overrides)
        job = setting.job(f"trial {trial.number} {point.model.name}", point, self._runner.planner)
        self._waiting[job.key].append(trial)
        if earlier := schedule.ended.get(job.key):
            self._notice(replace(earlier, kind="reused") if earlier.kind == "finished" else earlier)
        else:
            schedule.add(job)

    def _revive(self, trial: FrozenTrial) -> optuna.Trial:
        """A trial that an interrupted search left running, with its number and parameters."""
        return optuna.Trial(self._study, trial._trial_id)

    def _notice(self, event: Event) -> None:
        if event.kind not in ("finished", "reused", "pruned", "failed"):
            return
        for trial in self._waiting.pop(event.job.key, []):
            self.endings.append(event)
            self._tell(trial, event)

    def _tell(self, trial: optuna.Trial, ending: Event) -> None:
        folder = self._runner.workspace.folder(ending.identity)
        record, result, stored = folder.record(), folder.result(), folder.outcomes()
        history = result.history if result else record.history if record else []
        told = self._study.get_trials(False)[trial.number].intermediate_values
        scores = {e.number: e.metrics["score"] for e in history if "score" in e.metrics}
        for number in scores.keys() - told.keys():
            trial.report(scores[number], number)
        facts = {
            "identity": folder.identity,
            "commit": record.commit if record else "",
            "seconds": round(
                result.seconds if result else history[-1].seconds if history else 0, 1
            ),
        }
        problem = "outdated" if ending.kind == "reused" else "error"
        for name, value in (facts | ({problem: ending.error} if ending.error else {})).items():
            trial.set_user_attr(name, value)
        if stored and ending.kind in ("finished", "reused"):
            try:
                self._study.tell(trial, stored.restore(self._setting.spaces[0].model.metric).mean())
            except ValueError as error:  # a result that was stored under another metric
                raise InputError(str(error)) from error
        else:
            state = TrialState.PRUNED if ending.kind == "pruned" else TrialState.FAIL
            self._study.tell(trial, state=state)

    def _asha(self) -> Any:
        """ASHA, shown the earlier trials' curves so that a continued search is as strict."""
        from ray.tune.schedulers import ASHAScheduler

        asha: Any = ASHAScheduler(
            time_attr="epoch",
            metric="score",
            mode="min" if self._study.direction.name == "MINIMIZE" else "max",
            grace_period=self._setting.search.grace,
            reduction_factor=2,
            max_t=1_000_000,  # each trial ends itself
        )
        for trial in self._study.get_trials(False, (TrialState.COMPLETE, TrialState.PRUNED)):
            earlier = SimpleNamespace(trial_id=f"earlier-{trial.number}")
            asha.on_trial_add(None, earlier)
            for epoch, score in sorted(trial.intermediate_values.items()):
                asha.on_trial_result(None, earlier, {"epoch": epoch, "score": score})
        return asha
