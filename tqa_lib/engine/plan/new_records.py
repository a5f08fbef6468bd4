"""The record with which a job begins."""

import inspect
import time
from pathlib import Path

from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.older import group_types
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.settings.configs import plain
from tqa_lib.engine.store import provenance
from tqa_lib.engine.store.records import Record
from tqa_lib.identity.project import file_of
from tqa_lib.spec.settings import flatten


class NewRecords:
    def __init__(self, planner: Planner, reuse: Reuse) -> None:
        self._planner, self._reuse = planner, reuse
        self._packages: dict[str, dict[str, str]] = {}

    def __call__(self, job: Job, identity: str) -> Record:
        planner, settings = self._planner, flatten(job.config)
        if job.code.digest not in self._packages:
            planner.workspace.keep_code(job.code)
            self._packages[job.code.digest] = provenance.packages(planner.script.closure()[1])
        file = file_of(inspect.getmodule(job.train)) or planner.script.file
        project = planner.script.project
        return Record(
            identity=identity,
            name=job.name,
            study=planner.declared.name,
            model=job.model.name,
            stage=job.stage,
            seed=job.seed,
            config=plain(settings),
            files=[name for name, value in settings.items() if isinstance(value, Path)],
            setup=job.setup,
            precision=job.precision,
            data=job.data,
            upstream={str(each.stage): self._reuse.find(each).identity for each in job.upstream()},
            code=job.code.digest,
            commit=provenance.commit(Path(file)) if file else "",
            packages=self._packages[job.code.digest],
            started=time.time(),
            family=job.family,
            parts=dict(job.parts),
            script=project.name(project.script) if project.script else "",
            types=group_types(job.config),
        )
