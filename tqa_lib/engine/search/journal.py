"""A search's Optuna study, in a journal file that optuna-dashboard opens."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.engine.plan.recipes import Recipe
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.search.spaces import Point
from tqa_lib.spec.data import Data
from tqa_lib.spec.search import Search, Space

SEED = 0
"""Every searched trial has this seed, so that trials share stages. Confirmation uses others."""

optuna.logging.set_verbosity(optuna.logging.ERROR)

# Importance compares the best trials with all. Optuna advises at least this many of the best, and
# its default of a tenth leaves a small study with one.
_TOP_TRIALS = 5
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


@dataclass(frozen=True)
class Setting:
    """All that makes scores comparable. A change in any of it begins another study."""

    search: Search
    spaces: Sequence[Space]
    data: Data
    overrides: Overrides

    @property
    def direction(self) -> Literal["minimize", "maximize"]:
        return "minimize" if self.spaces[0].model.metric.lower_is_better else "maximize"

    def job(self, label: str, point: Point, planner: Planner) -> Job:
        recipe = Recipe(point.model.name, self.overrides, planner.precision, None, point.changes)
        return planner.trial(label, recipe, point.model, point.config, self.data).with_seed(SEED)


class Journal:
    def __init__(self, folder: Path, setting: Setting) -> None:
        self.folder, self.file = folder, folder / "optuna.log"
        self.outdated = ""
        """What has changed since its trials ran, if it is continued all the same."""
        self._setting = setting
        self._metric = setting.spaces[0].model.metric

    def stored(self) -> optuna.Study | None:
        """Its study as it stands, if it has one."""
        with suppress(KeyError, ValueError):
            if self.file.exists():
                return optuna.load_study(study_name=None, storage=self._storage())
        return None

    def open(self) -> optuna.Study:
        self.folder.mkdir(parents=True, exist_ok=True)
        study = optuna.create_study(
            storage=self._storage(),
            study_name=self._setting.search.name,
            direction=self._setting.direction,
            load_if_exists=True,
        )
        # With one fixed seed, a continued study would draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
        return study

    def _storage(self) -> JournalStorage:
        # Optuna's own lock is a file that outlives a killed process.
        lock: Any = FileLock(self.folder / "optuna.lock")
        return JournalStorage(JournalFileBackend(str(self.file), lock))

    def summary(self, study: optuna.Study) -> dict[str, Any]:
        """The search as its export holds it, with scores in the table's unit."""
        scale = 100 if self._metric.percent else 1
        trials = [
            {
                "number": trial.number,
                "state": _STATES[trial.state],
                "model": trial.params["model"],
                "params": trial.params,
                "value": None if trial.value is None else trial.value * scale,
                "curve": [value * scale for _, value in sorted(trial.intermediate_values.items())],
                **trial.user_attrs,
            }
            for trial in study.get_trials(deepcopy=False, states=tuple(_STATES))
        ]
        best = best_trial(study)
        data = self._setting.data
        outdated = self.outdated or next((t["outdated"] for t in trials if "outdated" in t), "")
        return {
            "format": 1,
            "name": self._setting.search.name,
            "data": {"name": data.name, "split": data.split, "fingerprint": data.fingerprint},
            "commit": next((t["commit"] for t in reversed(trials) if t.get("commit")), ""),
            "metric": self._metric.name,
            "direction": self._setting.direction,
            "trials": trials,
            "importance": importance(study),
            "best": best and next(trial for trial in trials if trial["number"] == best.number),
            **({"outdated": outdated} if outdated else {}),
        }


def best_trial(study: optuna.Study) -> FrozenTrial | None:
    """The best of the trials that ran to their end."""
    return study.best_trial if study.get_trials(False, (TrialState.COMPLETE,)) else None


def counted(study: optuna.Study) -> int:
    """The trials that count towards `--trials`. One that failed is tried again instead."""
    return len(study.get_trials(False, (TrialState.COMPLETE, TrialState.PRUNED)))


def importance(study: optuna.Study) -> dict[str, float]:
    """By PED-ANOVA, which allows for parameters that only some trials have."""
    values = [trial.value for trial in study.get_trials(False, (TrialState.COMPLETE,))]
    if len(values) < 2 * _TOP_TRIALS or len(set(values)) < 3:
        return {}
    top = max(0.1, _TOP_TRIALS / len(values))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=top)
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in shares.items()}
