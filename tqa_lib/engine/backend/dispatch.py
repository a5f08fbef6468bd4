"""The driver's side of each job: what it is sent off with, and what is made of its news."""

import time
from collections.abc import Callable
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.job_inputs import Ending, JobInputs, Progress
from tqa_lib.engine.backend.larger_shares import LargerShares
from tqa_lib.engine.backend.leftovers import Leftovers
from tqa_lib.engine.backend.preparation import Preparation
from tqa_lib.engine.backend.transfer import DriverPath
from tqa_lib.engine.plan.input_records import InputRecords, data_files
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.schedule import Key, Schedule
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.inputs import Inputs, Observed


class Dispatch:
    def __init__(self, planner: Planner, reuse: Reuse, schedule: Schedule, travels: bool) -> None:
        """`travels` says whether there are other nodes, for which files need naming."""
        self.one_at_a_time = False
        """Set while jobs are known to write the same files."""
        self.shares = LargerShares()
        self._leftovers = Leftovers(planner.written)
        self._misfit = ""
        self._read_back: list[str] = []
        self.input_records = InputRecords(planner)
        self.prepare = Preparation(planner, self.input_records)
        self._planner, self._workspace = planner, planner.workspace
        self._reuse, self._schedule, self._travels = reuse, schedule, travels
        self._began: dict[Key, float] = {}
        self._earlier: dict[Key, list[str]] = {}
        self._paths: dict[Path, DriverPath] = {}

    @property
    def is_idle(self) -> bool:
        return not self._began

    def is_held(self) -> bool:
        """Whether to start nothing, since a trial failed as all may, and none has yet succeeded."""
        endings = self._schedule.ended.values()
        if self._misfit and any(each.kind in ("finished", "reused") for each in endings):
            self._misfit = ""
        return bool(self._misfit)

    def inputs(self, job: Job) -> JobInputs:
        """Call it for a job that the schedule has just handed out."""
        record, prepared = self._schedule.record(job), self.prepare(job)
        self.input_records.watch(job.data, job.watched)
        if record.inputs and (changes := self._reuse.fresh_changes(record.inputs, job)):
            if record.history:
                console.print(f"{job.name} starts over: {in_brief(changes)}")
            record.inputs = []
        may_resume = bool(record.inputs)
        stages = {str(stage.stage): self._schedule.folder(stage) for stage in job.upstream()}
        records = [stage for folder in stages.values() if (stage := folder.record())]
        record.upstream = {name: folder.identity for name, folder in stages.items()}
        record.warnings = [*prepared.warnings, *(w for each in records for w in each.warnings)]
        inherited = [*prepared.inputs, *(name for each in records for name in each.inputs)]
        self._earlier[job.key], self._began[job.key] = record.inputs + inherited, time.time()
        return JobInputs(
            identity=record.identity,
            recipe=job.recipe,
            seed=job.seed,
            data=job.data,
            prepared=self.driver_path(prepared.path) if prepared.path else None,
            stages={name: self.driver_path(folder.output) for name, folder in stages.items()},
            may_resume=may_resume,
            sets_own_threads=job.code.sets_threads,
        )

    def driver_path(self, path: Path) -> DriverPath:
        if path not in self._paths:
            self._paths[path] = DriverPath(path, digest([path.name, path]) if self._travels else "")
        return self._paths[path]

    def progress(self, job: Job, progress: Progress) -> None:
        if progress.observed:
            self._note(job, progress.observed)
        self._schedule.end_epochs(job, progress.epochs, progress.position)

    def end(self, job: Job, ending: Ending, collect: Callable[[], None] = lambda: None) -> None:
        """`collect` brings the job's files into the workspace, if they are elsewhere."""
        if ending.last:
            self.progress(job, ending.last)
        schedule, record = self._schedule, self._schedule.record(job)
        observed = ending.observed or Observed()
        began = self._began.pop(job.key)
        if ending.status == "finished":
            shared = self._leftovers.warnings(observed, self.prepare(job).written)
            warnings = [*record.warnings, *shared, *observed.warnings, *ending.warnings]
            record.warnings = list(dict.fromkeys(warnings))
            self._leftovers.note(observed)
            record.files_read = data_files(observed)
            again = set(observed.read_back).intersection(self._read_back or observed.read_back)
            self.one_at_a_time &= bool(again)  # temporary files have new names each time
            self._note(job, observed)
        else:
            if ending.has_diverged:  # a search does not train it again while these inputs hold
                record.diverged = True
                self._note(job, observed)
            # What the job itself has written since its checkpoint does not spoil that checkpoint.
            self._planner.note_written(observed.written)
            own = (self._workspace.inputs(name).without(observed.written) for name in record.inputs)
            record.inputs = list(map(self._workspace.keep_inputs, own))
        if doubts := self.input_records.doubts(job.data, job.watched, began, observed):
            record.inputs.append(self._workspace.keep_inputs(Inputs(doubts=doubts)))
        del self._earlier[job.key]
        self._read_back = observed.read_back
        if ending.status == "collided":
            self.one_at_a_time, record.inputs = True, []
            schedule.retry(
                job,
                f"another trial wrote {ending.error} at the same time, so it starts over and they"
                " now run one at a time. Write to each trial's own output folder instead",
            )
        elif gpus := self.shares.postpone(job, ending):
            share = "a whole card" if gpus == 1 else f"{gpus:.2g} of a card"
            schedule.set_aside(job, f"it ran out of GPU memory, and will be tried with {share}")
        elif ending.status == "killed":
            schedule.killed(job, ending.error, ending.details)
        else:
            collect()
            if ending.is_setups_fault and not self._misfit:
                self._misfit = (
                    f"the sweep stops, since no trial has succeeded. {job.name}: {ending.error}"
                )
            schedule.end(job, ending.status, ending.error, ending.details)
        if self.is_held() and schedule.open and self.is_idle:
            raise InputError(self._misfit)

    def _note(self, job: Job, observed: Observed) -> None:
        prepared = self.prepare(job)
        inputs = self.input_records.complete(observed, job.data, job.watched, prepared.written)
        names = [*self._earlier[job.key], *prepared.inputs, self._workspace.keep_inputs(inputs)]
        self._schedule.record(job).inputs = list(dict.fromkeys(names))
