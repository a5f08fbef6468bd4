"""How long a study still needs, judged by its own trials."""

import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import pydantic

from tqa_lib.engine.store.manifests import Manifest
from tqa_lib.engine.store.workspace import Folder, Workspace, load
from tqa_lib.engine.upkeep.jobs import Brief

_PER_ROW, _PER_MODEL, _PER_SEARCH = 3, 9, 27
"""How many trials are timed. A file is read for each."""


class _Timed(pydantic.BaseModel):
    """Part of a `Result`."""

    seconds: float


class TimeLeft:
    def __init__(self, workspace: Workspace, jobs: Mapping[str, Brief]) -> None:
        self._workspace, self._jobs = workspace, jobs
        stages = (job for job in jobs.values() if job.stage and job.status == "finished")
        self._stages = {(stage.family, stage.seed) for stage in stages}

    def of_study(self, manifest: Manifest) -> float | None:
        """None if some trial's model has not been timed."""
        rows = [row for row in manifest.rows if not all(map(self._has_ended, row.trials.values()))]
        models = {
            model: self._sample(
                (i for r in manifest.rows if r.model == model for i in r.trials.values()),
                _PER_MODEL,
            )
            for model in {row.model for row in rows}
        }
        costs = {model: self._cost(sample) for model, sample in models.items()}
        left: dict[object, float] = {}
        for row in rows:
            cost, stages = self._cost(self._sample(row.trials.values(), _PER_ROW))
            if cost is None:
                cost, stages = costs[row.model]
            if cost is None:
                return None
            for seed, identity in row.trials.items():
                if not self._has_ended(identity):
                    left[identity] = self._remaining(identity, cost)
                    missing = (each for each in stages if (each, seed) not in self._stages)
                    left |= {(family, seed): stages[family] for family in missing}
        return _in_parallel(list(left.values()), max(manifest.slots, self._running(left)))

    def of_search(self, ended: Sequence[str], running: Sequence[str], waiting: int) -> float | None:
        """By the mean of the latest trials, since some are stopped early."""
        if not running and not waiting:
            return 0.0
        folders = map(self._workspace.folder, ended[-_PER_SEARCH:] or running)
        if not (seconds := [each for each in map(self._length, folders) if each is not None]):
            return None
        cost = statistics.fmean(seconds)
        left = [self._remaining(identity, cost) for identity in running] + [cost] * waiting
        return _in_parallel(left, max(len(running), 1))

    def _status(self, identity: object) -> str:
        return job.status if (job := self._jobs.get(str(identity))) else ""

    def _has_ended(self, identity: str) -> bool:
        return self._status(identity) in ("finished", "failed")

    def _running(self, identities: Iterable[object]) -> int:
        return sum(self._status(identity) == "running" for identity in identities)

    def _sample(self, identities: Iterable[str], size: int) -> list[Folder]:
        """A few finished trials, else those that are running."""
        listed = list(identities)
        for status in ("finished", "running"):
            if found := list(islice((i for i in listed if self._status(i) == status), size)):
                return list(map(self._workspace.folder, found))
        return []

    def _cost(self, sample: Sequence[Folder]) -> tuple[float | None, dict[str, float]]:
        """A trial's seconds, and those of each family of stages behind it."""
        seconds = [each for each in map(self._length, sample) if each is not None]
        if not seconds:
            return None, {}
        stages = {
            self._jobs[identity].family: self._length(self._workspace.folder(identity)) or 0
            for identity in self._jobs[sample[0].identity].upstream.values()
            if identity in self._jobs
        }
        return statistics.median(seconds), stages

    def _length(self, folder: Folder) -> float | None:
        """What a job took, or will take at its pace so far."""
        if result := load(_Timed, folder.output.with_name("result.json")):
            return result.seconds
        if not (record := folder.record()) or not (history := record.history):
            return None
        if record.status != "running":
            return history[-1].seconds
        done = max(history[-1].number + (history[0].number == 0), 1)
        return history[-1].seconds * max(history[-1].total / done, 1)

    def _remaining(self, identity: str, cost: float) -> float:
        if self._status(identity) != "running":
            return cost
        folder = self._workspace.folder(identity)
        history = record.history if (record := folder.record()) else []
        # A record is saved when its job starts, and after each epoch.
        spent = time.time() - (folder.path / "record.json").stat().st_mtime
        return max(cost - spent - (history[-1].seconds if history else 0), 0)


def _in_parallel(seconds: Sequence[float], slots: int) -> float:
    return max([sum(seconds) / slots, *seconds])
