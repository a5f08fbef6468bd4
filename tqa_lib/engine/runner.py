"""Sees a schedule through: starts Ray if there is work, feeds it, and cleans up after anything."""

import signal
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tqa_lib.base import files
from tqa_lib.base.errors import InputError
from tqa_lib.engine.backend.capacity import Capacity
from tqa_lib.engine.backend.embedded import EmbeddedRay
from tqa_lib.engine.backend.placement import Placement
from tqa_lib.engine.display import Display
from tqa_lib.engine.plan.estimates import Estimates
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.schedule import Event, Schedule
from tqa_lib.engine.store.records import Status
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.tracking.mirror import Mirror

if TYPE_CHECKING:
    from tqa_lib.engine.backend.job_inputs import Tickets
    from tqa_lib.engine.backend.supervisor import Ticket
    from tqa_lib.engine.backend.transfer import Route


class Runner:
    """Use it in a `with` block. Ray is imported and started only when a job has to run."""

    def __init__(self, workspace: Workspace, placement: Placement, study: str) -> None:
        self.workspace, self.placement = workspace, placement
        self.schedule = Schedule(workspace, study)
        self.mirror = Mirror(workspace)
        self.display = Display(workspace, Estimates(workspace))
        self.schedule.listeners += [self.display.show, self._mark]
        self._cleanup = ExitStack()
        self._interrupted = False

    def __enter__(self) -> Self:
        self.workspace.create()
        self._cleanup.callback(self._wind_up)  # after Ray, so that no worker is left
        self._catch_signals()
        return self

    def __exit__(self, *problem: Any) -> None:
        self._cleanup.__exit__(*problem)

    def run(self, jobs: Iterable[Job]) -> None:
        """Bring every job to an end."""
        for job in jobs:
            self.schedule.add(job)
        if self.schedule.open:
            _ = self._ray  # it starts in the background while the data is prepared
            for job in list(self.schedule.open.values()):
                self._prepare(job)
            self.drain()

    def drain(
        self,
        ask: Callable[[], None] = lambda: None,
        has_more: Callable[[], bool] = lambda: False,
        make_pruner: Callable[[], Any] = lambda: None,
    ) -> None:
        """Run the schedule dry. While `has_more`, `ask` is called when a worker is free."""
        _ = self._ray
        from tqa_lib.engine.backend import tuning

        def issue() -> "tuple[Job, Ticket] | None":
            job = self.schedule.take()
            if not job and has_more():
                ask()
                job = self.schedule.take()
            return (job, self._tickets.issue(job)) if job and self._prepare(job) else None

        def is_done() -> bool:
            return not self.schedule.open and not has_more()

        feed = tuning.Feed(
            self.schedule, issue, is_done, self._end, self._stop_if_interrupted, self.slots
        )
        self.mirror.start()
        pruner = make_pruner()
        route, capacity = self._cluster
        with self.display.live(self.slots):
            while not is_done():
                tuning.run_wave(feed, route, capacity.share, self._scratch, pruner)

    def slots(self) -> int:
        """How many jobs can run at once."""
        return self._cluster[1].slots()

    def _mark(self, event: Event) -> None:
        if event.kind not in ("queued", "elsewhere", "retried"):
            self.mirror.mark(event.job.identity)

    def _prepare(self, job: Job) -> bool:
        """Prepare a job's data. A fault in the model's own code fails only the jobs it affects."""
        try:
            if job.identity in self.schedule.open:
                self._tickets.prepare(job)
        except (InputError, OSError):
            raise
        except Exception as error:
            cause = f"preparing its data: {type(error).__name__}: {error}"
            self.schedule.end(job, "failed", cause, traceback.format_exc())
        return job.identity in self.schedule.open

    def _end(self, job: Job, status: Status, error: str, details: str) -> None:
        route, _ = self._cluster
        if route.storage and status in ("finished", "pruned"):
            route.collect(job.identity, result=status == "finished")
        self.schedule.end(job, status, error, details)

    @cached_property
    def _ray(self) -> EmbeddedRay | None:
        if self.placement.address:
            return None
        embedded = EmbeddedRay()
        self._cleanup.callback(embedded.stop)
        return embedded

    @cached_property
    def _cluster(self) -> "tuple[Route, Capacity]":
        import ray

        from tqa_lib.engine.backend import cluster
        from tqa_lib.engine.backend.remotes import DriverDisk, Storage
        from tqa_lib.engine.backend.transfer import Route

        storage = Storage.create(self.placement.storage) if self.placement.storage else None
        embedded = self._ray is not None
        address = self._ray.address() if self._ray else str(self.placement.address)
        cluster.connect(address, embedded=embedded)
        self._cleanup.callback(ray.shutdown)
        if self._ray:
            self._cleanup.enter_context(self._ray.watched(self._wind_up))
        self._catch_signals()  # joining a cluster installs Ray's own handler
        node = ray.get_runtime_context().get_node_id()
        disk = None if embedded else DriverDisk()
        capacity = Capacity(self.placement, cluster.surveyor())
        return Route(node, self.workspace.store / "jobs", disk, storage), capacity

    @cached_property
    def _tickets(self) -> "Tickets":
        from tqa_lib.engine.backend.job_inputs import Tickets

        return Tickets(self.workspace, self._scratch, travels=bool(self.placement.address))

    @cached_property
    def _scratch(self) -> Path:
        if self._ray:
            return self._ray.folder  # which goes even if this process is killed
        folder = Path(tempfile.mkdtemp(prefix="tqa-"))
        self._cleanup.callback(files.remove, folder)
        return folder

    def _catch_signals(self) -> None:
        """Treat a scheduler's SIGTERM like Ctrl-C, and remember both in case Ray swallows them."""

        def interrupt(*_: Any) -> None:
            self._interrupted = True
            raise KeyboardInterrupt

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._cleanup.callback(signal.signal, number, signal.signal(number, interrupt))

    def _stop_if_interrupted(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        if self._ray:
            self._ray.check()

    def _wind_up(self) -> None:
        try:
            self.schedule.interrupt()
        finally:
            self.mirror.close()
