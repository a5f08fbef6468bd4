"""An Optuna study, in a journal file that optuna-dashboard opens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tqa_lib.base import files
from tqa_lib.base.progress import console
from tqa_lib.engine.search.objective import Objective
from tqa_lib.engine.store.searches import BUDGET, JOURNAL, jobs_of

SCORED = TrialState.COMPLETE, TrialState.PRUNED
"""The trials that count towards `--trials`. One that failed is tried again instead.

A trial that diverged is pruned and has no curve, which is what TPE ranks below all others.
"""

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Journal:
    def __init__(self, folder: Path, objective: Objective) -> None:
        self.folder, self.file, self.objective = folder, folder / JOURNAL, objective
        self.outdated = ""
        """What has changed since its trials ran, if it is continued all the same."""
        self.inherited: Sequence[FrozenTrial] = ()
        """Other journals' trials that a new one begins with."""

    def stored(self) -> optuna.Study | None:
        """Its study as it stands, if it has one."""
        with suppress(KeyError, ValueError):
            if self.file.exists():
                return optuna.load_study(study_name=None, storage=self._storage(self.file))
        return None

    def trials(self) -> list[FrozenTrial]:
        """Those that it would open with."""
        return study.get_trials(False) if (study := self.stored()) else list(self.inherited)

    @contextmanager
    def open(self, budget: int) -> Iterator[optuna.Study]:
        """Two commands take turns, or each would think the other's trials abandoned."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            console.print("Another command is running this search. Waiting for it.")
            lock.acquire()
        try:
            files.write_text(self.folder / BUDGET, f"{budget}\n")
            yield self.stored() or self._create()
        finally:
            lock.release()

    def _create(self) -> optuna.Study:
        objective = self.objective
        with files.replacing(self.file) as draft:
            study = optuna.create_study(
                storage=self._storage(draft),
                study_name=objective.name,
                direction=objective.direction,
            )
            for name, value in objective.attributes().items():
                study.set_user_attr(name, value)
            study.add_trials(self.inherited)
        return optuna.load_study(study_name=None, storage=self._storage(self.file))

    def _storage(self, file: Path) -> JournalStorage:
        # Optuna's own lock is a file that outlives a killed process.
        lock: Any = FileLock(self.folder / "optuna.lock")
        return JournalStorage(JournalFileBackend(str(file), lock))


def scored(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    return [trial for trial in trials if trial.state in SCORED]


def has_diverged(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.PRUNED and "diverged" in trial.user_attrs


def identities_of(trial: FrozenTrial) -> list[str]:
    """Each seed's job. For a trial that diverged, only the job or stage that did."""
    return jobs_of(trial.user_attrs) or ["-"]


def best_trial(trials: Sequence[FrozenTrial], objective: Objective) -> FrozenTrial | None:
    """The best of those that ran to their end, and the first of equals."""
    better = min if objective.metric.lower_is_better else max
    complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
    return better(complete, key=lambda trial: trial.values[0], default=None)
