"""How long jobs will take: for a dry run, a sweep's progress and `tqa status` alike."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import pydantic

from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.store.briefs import Brief, briefs
from tqa_lib.engine.store.records import EpochRecord
from tqa_lib.engine.store.workspace import Workspace, load
from tqa_lib.spec.data import without_fold

_LATEST = 20
"""How many jobs of a kind are timed. A file is read for each."""


class Kind(NamedTuple):
    """Jobs of one kind are taken to cost about the same."""

    model: str
    stage: str | None
    data: str
    config_digest: str = ""
    """Without it, the kind has the jobs of every config."""

    @classmethod
    def of(cls, job: Job | Brief) -> "Kind":
        model = job.model if isinstance(job.model, str) else job.model.name
        return cls(model, job.stage, without_fold(job.data.fingerprint), job.config_digest)

    @property
    def broad(self) -> "Kind":
        return self._replace(config_digest="")


class Forecast:
    def __init__(self, workspace: Workspace, jobs: Mapping[str, Brief] | None = None) -> None:
        """`jobs` are the workspace's. Unless given, they are read when first needed."""
        self._workspace, self._jobs = workspace, jobs
        self._own: dict[Kind, deque[float]] = defaultdict(lambda: deque(maxlen=_LATEST))
        self._paces: dict[Kind, float] = {}
        self._earlier: Callable[[Kind], float | None] = functools.cache(self._time_earlier)

    def note_ended(self, kind: Kind, seconds: float) -> None:
        for each in {kind, kind.broad}:
            self._own[each].append(seconds)

    def note_pace(self, kind: Kind, epoch: EpochRecord, counts_from_zero: bool) -> None:
        """From the latest epoch of a job that is running, if it says how many it will have."""
        if epoch.total:
            seconds = epoch.seconds * max(epoch.total / max(epoch.number + counts_from_zero, 1), 1)
            self._paces[kind] = self._paces[kind.broad] = seconds

    def is_ceiling(self, kind: Kind) -> bool:
        """Whether it goes by a job that may yet stop before its last epoch."""
        return kind.broad in self._paces and not self._own[kind.broad]

    def seconds(
        self, waiting: Mapping[Kind, int], running: Iterable[tuple[Kind, float]], slots: int
    ) -> float | None:
        """Until all have ended, or None if no trial has been timed. The others count as average.

        Each job that is `running` comes with the seconds that it has had.
        """
        jobs = [(kind, 0.0, n) for kind, n in waiting.items() if n > 0]
        jobs += ((kind, spent, 1) for kind, spent in running)
        costs = [self._cost(kind) for kind, _, _ in jobs]
        if not (known := [cost for cost in costs if cost is not None]):
            return None if jobs else 0.0
        trials = [cost for cost, (kind, _, _) in zip(costs, jobs, strict=True) if not kind.stage]
        if set(trials) == {None}:  # a stage may take a fraction of its trials' time
            return None
        average = fmean(known)
        left = [
            (max((average if cost is None else cost) - spent, 0), n)
            for cost, (_, spent, n) in zip(costs, jobs, strict=True)
        ]
        return max(sum(seconds * n for seconds, n in left) / slots, *(each for each, _ in left))

    def _cost(self, kind: Kind) -> float | None:
        """The mean, since some jobs stop early. Another config's old runs count least."""
        if own := self._own.get(kind):
            return fmean(own)
        if exact := (kind.config_digest and self._earlier(kind)) or self._paces.get(kind):
            return exact
        own = self._own.get(kind.broad)
        return fmean(own) if own else self._paces.get(kind.broad) or self._earlier(kind.broad)

    def _time_earlier(self, kind: Kind) -> float | None:
        lengths = filter(None, map(self._length, islice(self._ended.get(kind, ()), _LATEST)))
        return fmean(timed) if (timed := list(lengths)) else None

    def _length(self, identity: str) -> float | None:
        folder = self._workspace.folder(identity)
        if result := load(_Timed, folder.output.with_name("result.json")):
            return result.seconds
        record = folder.record()  # it was pruned
        return record.history[-1].seconds if record and record.history else None

    @functools.cached_property
    def _ended(self) -> dict[Kind, list[str]]:
        """The identities, the latest first."""
        jobs = briefs(self._workspace) if self._jobs is None else self._jobs
        found = defaultdict(list)
        for identity, job in sorted(jobs.items(), key=lambda each: -each[1].started):
            if job.status in ("finished", "pruned"):
                for each in {kind := Kind.of(job), kind.broad}:
                    found[each].append(identity)
        return found


class _Timed(pydantic.BaseModel):
    """Part of a `Result`."""

    seconds: float


def duration(seconds: float) -> str:
    """Such as "40 s", "12 min" or "3.5 h"."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
