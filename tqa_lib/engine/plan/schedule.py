"""Which job runs next. A job is handed out once its stages are done and its claim is ours."""

import heapq
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from tqa_lib.base import files
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.settings.configs import plain
from tqa_lib.engine.store import provenance
from tqa_lib.engine.store.records import EpochRecord, Record, Status
from tqa_lib.engine.store.workspace import Folder, Workspace
from tqa_lib.spec.settings import flatten

ATTEMPTS = 3
"""How often a job's worker may die without finishing an epoch, before the job has failed."""


@dataclass(frozen=True)
class Event:
    """Something that happened to a job."""

    job: Job
    kind: Literal["queued", "reused", "epoch", "elsewhere", "retried"] | Status
    epoch: EpochRecord | None = None
    error: str = ""


def is_finished(folder: Folder, job: Job) -> bool:
    """Whether a job's result is fit for use: a trial's outcomes, or all of a stage's output."""
    return bool(folder.result() and (folder.is_whole() if job.stage else folder.outcomes()))


class Schedule:
    """Keeps the workspace's records of the jobs that it is given, and tells its listeners."""

    def __init__(self, workspace: Workspace, study: str) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self.open: dict[str, Job] = {}
        self.ended: dict[str, Event] = {}
        self._workspace, self._study = workspace, study
        self._ready: list[tuple[int, bool, int, Job]] = []
        self._order = itertools.count()
        self._dependents: dict[str, list[Job]] = defaultdict(list)
        self._elsewhere: list[Job] = []
        self._claims: dict[str, tuple[FileLock, Record]] = {}
        self._deaths: Counter[str] = Counter()

    def add(self, job: Job) -> None:
        """Take on a job, with those of its stages that it still needs."""
        if job.identity in self.open or job.identity in self.ended:
            return
        if is_finished(self._folder(job), job):
            self._reuse(job)
            return
        for stage in job.upstream():
            self.add(stage)
        self.open[job.identity] = job
        self._tell(Event(job, "queued"))
        for identity in {stage.identity for stage in job.upstream()} & self.open.keys():
            self._dependents[identity].append(job)
        self._advance(job)

    def take(self) -> Job | None:
        """A job to run now, or None if all that are left must wait."""
        while self._ready:
            job = heapq.heappop(self._ready)[-1]
            if job.identity not in self.open:
                continue
            if job.identity not in self._claims and not self._claim(job):
                self._elsewhere.append(job)
                self._tell(Event(job, "elsewhere"))
            elif job.identity in self.open:
                return job
        for job in self._elsewhere:
            if self._claim(job):
                self._elsewhere.remove(job)
                return job if job.identity in self.open else self.take()
        return None

    def end_epoch(self, job: Job, epoch: EpochRecord) -> None:
        record = self._claims[job.identity][1]
        if epoch.number > max((earlier.number for earlier in record.history), default=0):
            self._deaths.pop(job.identity, None)
        record.history = [*(e for e in record.history if e.number != epoch.number), epoch]
        record.history.sort(key=lambda each: each.number)
        self._folder(job).save(record)
        self._tell(Event(job, "epoch", epoch))

    def end(self, job: Job, status: Status, error: str = "", details: str = "") -> None:
        """Record how a job ended, give up its claim, and settle what waited for it."""
        if job.identity in self._claims or self._claim(job):
            if job.identity not in self.open:
                return  # another sweep had finished it
            lock, record = self._claims.pop(job.identity)
            record.status, record.error, record.details = status, error, details
            try:
                if status in ("finished", "pruned"):
                    self._folder(job).drop_checkpoints()
                self._folder(job).save(record)
            finally:
                lock.release()
        self._settle(Event(job, status, error=error))

    def worker_died(self, job: Job, error: str) -> None:
        """Run the job again from its checkpoint, unless it is what kills its workers."""
        self._deaths[job.identity] += 1
        if self._deaths[job.identity] >= ATTEMPTS:
            self.end(job, "failed", f"its worker died {ATTEMPTS} times: {error}")
        else:
            self._tell(Event(job, "retried", error=error))
            self._advance(job)

    def interrupt(self) -> None:
        """Give up the jobs under way. Their checkpoints stay."""
        for identity in list(self._claims):
            self.end(self.open[identity], "interrupted")

    def _advance(self, job: Job) -> None:
        """Queue a job if nothing that it needs is missing, or fail it if a stage has."""
        stages = list(job.upstream())
        endings = [self.ended[s.identity] for s in stages if s.identity in self.ended]
        if failure := next((ending for ending in endings if ending.kind == "failed"), None):
            self.end(job, "failed", f"its stage {failure.job.stage} failed: {failure.error}")
        elif len(endings) == len(stages):
            # Seed by seed, so that a sweep cut short has whole tables, and stages first.
            heapq.heappush(self._ready, (job.seed, not job.stage, next(self._order), job))

    def _claim(self, job: Job) -> bool:
        folder = self._folder(job)
        if not (lock := folder.claim()):
            return False
        if is_finished(folder, job):
            self._reuse(job)
            lock.release()
            return True
        files.remove(folder.path / "result")
        record = self._record(job)
        if earlier := folder.record():
            record.study, record.name, record.started = earlier.study, earlier.name, earlier.started
            record.history = earlier.history
        self._claims[job.identity] = lock, record
        folder.save(record)
        self._tell(Event(job, "running"))
        return True

    def _reuse(self, job: Job) -> None:
        if not self._folder(job).record():
            self._folder(job).save(self._record(job))
        self._settle(Event(job, "reused"))

    def _settle(self, ending: Event) -> None:
        identity = ending.job.identity
        self.open.pop(identity, None)
        self.ended[identity] = ending
        self._tell(ending)
        for job in self._dependents.pop(identity, []):
            if job.identity in self.open and ending.kind != "interrupted":
                self._advance(job)

    def _record(self, job: Job) -> Record:
        settings = flatten(job.config)
        return Record(
            identity=job.identity,
            name=job.name,
            study=self._study,
            model=job.model.name,
            stage=job.stage,
            seed=job.seed,
            config=plain(settings),
            files=[name for name, value in settings.items() if isinstance(value, Path)],
            setup=job.setup,
            precision=job.precision,
            data=job.data,
            upstream={str(stage.stage): stage.identity for stage in job.upstream()},
            code=job.code,
            commit=provenance.commit(job.origins[0]),
            packages=provenance.packages(),
            started=time.time(),
        )

    def _folder(self, job: Job) -> Folder:
        return self._workspace.folder(job.identity)

    def _tell(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)
