"""Getting a job ready for a worker: its data prepared, its code snapshotted, its stages found."""

import pickle
from pathlib import Path
from typing import Any

from ray import cloudpickle

from tqa_lib.base.errors import InputError
from tqa_lib.engine.backend.code_snapshot import write_snapshot
from tqa_lib.engine.backend.supervisor import Ticket
from tqa_lib.engine.backend.transfer import Parcel
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.settings.configs import config_digest
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.sources import Origin


class Tickets:
    def __init__(self, workspace: Workspace, scratch: Path, travels: bool) -> None:
        """`travels` says whether there are other nodes, for which parcels need naming."""
        self._workspace, self._scratch, self._travels = workspace, scratch, travels
        self._prepared: dict[tuple[Any, ...], Parcel] = {}
        self._snapshots: dict[tuple[Origin, ...], Parcel] = {}

    def prepare(self, job: Job) -> Parcel | None:
        """What the job will find at `trial.data`."""
        settings = config_digest(job.config) if job.prepare else ""
        key = job.prepare, settings, job.data
        if key not in self._prepared:
            path = job.prepare(job.config, job.data) if job.prepare else job.data.path
            if path is None:
                return None
            self._prepared[key] = self._parcel(Path(path).absolute())
        return self._prepared[key]

    def issue(self, job: Job) -> Ticket:
        try:
            work = cloudpickle.dumps((job.train, job.config))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"the training function of {job.model.name} cannot be sent to a worker: {error}."
                " Open files and connections inside the function, not at the top of the script."
            ) from error
        if job.origins not in self._snapshots:
            file = self._scratch / f"code-{len(self._snapshots)}.json"
            write_snapshot(job.origins, file)
            self._snapshots[job.origins] = self._parcel(file)
        return Ticket(
            identity=job.identity,
            seed=job.seed,
            split=job.data.split,
            is_stage=bool(job.stage),
            work=work,
            snapshot=self._snapshots[job.origins],
            data=self.prepare(job),
            stages={
                str(stage.stage): self._parcel(self._workspace.folder(stage.identity).output)
                for stage in job.upstream()
            },
            directory=Path.cwd(),
        )

    def _parcel(self, path: Path) -> Parcel:
        return Parcel(path, digest([path.name, path]) if self._travels else "")
