"""A search's Optuna study, in a journal file that optuna-dashboard opens."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tqa_lib.engine.plan.jobs import code_origins
from tqa_lib.engine.plan.settings.configs import config_digest
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.search.spaces import definition
from tqa_lib.engine.store.workspace import Workspace, file_name
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.sources import origins_digest
from tqa_lib.spec.data import Data
from tqa_lib.spec.search import Search, Space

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
    precision: str


class Journal:
    def __init__(self, workspace: Workspace, setting: Setting) -> None:
        models = [space.model for space in setting.spaces]
        key = digest(
            [
                [(model.name, origins_digest(code_origins(model))) for model in models],
                [
                    config_digest(setting.overrides.finish(setting.overrides.start(m)))
                    for m in models
                ],
                sorted(setting.overrides.fixed),
                list(map(definition, setting.spaces)),
                setting.data.fingerprint,
                setting.precision,
            ]
        )
        self.folder = workspace.store / "searches" / file_name(setting.search.name) / key
        self.file = self.folder / "optuna.log"
        self._setting = setting
        self._metric = models[0].metric
        self._direction: Literal["minimize", "maximize"] = (
            "minimize" if self._metric.lower_is_better else "maximize"
        )

    def open(self) -> optuna.Study:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Optuna's own lock is a file that outlives a killed process.
        lock: Any = FileLock(self.folder / "optuna.lock")
        study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(self.file), lock)),
            study_name=self._setting.search.name,
            direction=self._direction,
            load_if_exists=True,
        )
        # With one fixed seed, a continued study would draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
        return study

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
        return {
            "format": 1,
            "name": self._setting.search.name,
            "data": {"name": data.name, "split": data.split, "fingerprint": data.fingerprint},
            "commit": next((t["commit"] for t in reversed(trials) if t.get("commit")), ""),
            "metric": self._metric.name,
            "direction": self._direction,
            "trials": trials,
            "importance": importance(study),
            "best": best and next(trial for trial in trials if trial["number"] == best.number),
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
