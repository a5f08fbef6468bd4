"""Running a model's `prepare` in the sweep's own process, and noting what it reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqa_lib.engine.plan.input_records import InputRecords
from tqa_lib.engine.plan.jobs import Job, Watched
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.identity.changes import in_brief
from tqa_lib.identity.inputs import Event, Inputs, recording, settle
from tqa_lib.identity.observer import FOLDER
from tqa_lib.identity.project import is_within


@dataclass
class Prepared:
    path: Path | None
    """What the job will find at `trial.data`."""
    inputs: list[str] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Preparation:
    def __init__(self, planner: Planner, input_records: InputRecords) -> None:
        self._planner, self._input_records = planner, input_records
        self._done: dict[tuple[Any, ...], Prepared] = {}
        # A later call may be answered from what an earlier one left in memory, and read nothing.
        self._inputs: dict[str, list[str]] = {}
        self._warnings: dict[str, list[str]] = {}

    def __call__(self, job: Job) -> Prepared:
        """It is called once for each config."""
        if not job.prepare:
            return Prepared(job.data.path and job.data.path.absolute())
        key = job.code.digest, job.parts["its settings"], job.data
        if key not in self._done:
            self._done[key] = self._prepare(job)
        return self._done[key]

    def _prepare(self, job: Job) -> Prepared:
        assert job.prepare
        planner, script = self._planner, self._planner.script
        script.settle()
        project, trains = planner.present(job.data.path).project, script.code(job.train)
        events: list[Event] = []
        with recording(events, planner.workspace.store, kept=script.packages):
            path = job.prepare(job.config, job.data)
        observed = settle(events, project, script.environment)
        inputs = self._input_records.complete(
            observed, job.data, Watched(in_key=job.watched.in_key)
        )
        inputs.in_key = {}
        read = self._inputs.setdefault(job.model.name, [])
        if (name := planner.workspace.keep_inputs(inputs)) not in read:
            read.append(name)
        if trains.digest not in self._warnings:
            changed = in_brief(script.differences(script.values(trains)))
            warning = f"`prepare` changed {changed}, which trials see as it was at main()"
            self._warnings[trains.digest] = [warning] if changed else []
        self._doubt_overwritten(observed.written, job)
        whole = None if path is None else Path(path).absolute()
        return Prepared(whole, list(read), observed.written, self._warnings[trains.digest])

    def _doubt_overwritten(self, written: dict[str, str], job: Job) -> None:
        """Every config is prepared before any trial starts, so each needs a place of its own."""
        project = self._planner.present(job.data.path).project
        for earlier in self._done.values():
            lost = [
                name
                for name, then in earlier.written.items()
                if written.get(name, then) not in (then, FOLDER)
                and is_within(project.path(name), str(earlier.path))
            ]
            if lost:
                doubt = f"`prepare` wrote {in_brief(lost)} again for another config"
                earlier.inputs.append(self._planner.workspace.keep_inputs(Inputs(doubts=[doubt])))
