"""Keeps MLflow up to date with the workspace, from a thread, so that no trial waits for it."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from filelock import FileLock

from tqa_lib.base.progress import console
from tqa_lib.engine.plan.schedule import Event
from tqa_lib.engine.store.mlflow_links import Receipts, Summary, stamp
from tqa_lib.engine.store.workspace import Workspace

if TYPE_CHECKING:
    from tqa_lib.engine.tracking.tracker import Tracker

_PAUSE = 1.0
"""Seconds between passes, in which a quick job's changes gather into one write."""
_PAUSE_WHEN_DOWN = 5.0


class Mirror:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._behind: dict[str, None] = {}
        self._guard = threading.Lock()
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._caught_up = False
        self._is_down = False

    def notice(self, event: Event) -> None:
        if event.kind not in ("queued", "elsewhere", "retried"):
            self._mark(event.job.identity)

    def start(self) -> None:
        if not self._thread.ident:
            self._catch_up()  # before any job is claimed, since it tries their claims
            import tqa_lib.engine.tracking.tracker  # noqa: F401 (two threads importing at once can deadlock)

            self._thread.start()

    def flush(self, summary: Summary | None = None) -> None:
        """Write all that is behind. If MLflow cannot be reached, say so and carry on."""
        # The file lock keeps two sweeps from making the same database, experiment or run.
        with self._writing, FileLock(self._workspace.store / "mlflow.lock"):
            try:
                self._catch_up()
                for identity in self._marked():
                    self._sync(identity)
                if summary:
                    self._tracker.sync_summary(summary)
            except Exception as error:
                if not self._is_down:
                    reason = str(error).partition("\n")[0][:200]
                    console.print(
                        f"MLflow cannot be written to ({reason}). Results are safe in the"
                        " workspace, and will be logged when it is back or by the next command.",
                        style="yellow",
                    )
                self._is_down = True
            else:
                self._is_down = False

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join()
        if self._behind:
            self.flush()

    def _follow(self) -> None:
        while True:
            if self._behind:
                self.flush()
            if self._closing.wait(_PAUSE_WHEN_DOWN if self._is_down else _PAUSE):
                return

    def _sync(self, identity: str) -> None:
        with self._guard:
            del self._behind[identity]
        try:
            self._tracker.sync_job(self._workspace.folder(identity))
        except BaseException:
            self._mark(identity)  # now at the back, where it holds up no other
            raise

    def _catch_up(self) -> None:
        """Find what an earlier command left unlogged, or left running when it was killed."""
        if self._caught_up:
            return
        for folder, record in self._workspace.records():
            if record.status == "running" and (claim := folder.claim()):
                record = folder.record() or record
                if record.status == "running":
                    record.status = "finished" if folder.result() else "interrupted"
                    folder.save(record)
                claim.release()
            receipt = Receipts(folder.path).read()
            if not receipt or receipt.state != stamp(record, record.status):
                self._mark(folder.identity)
        self._caught_up = True

    def _mark(self, identity: str) -> None:
        with self._guard:
            self._behind[identity] = None

    def _marked(self) -> list[str]:
        with self._guard:
            return list(self._behind)

    @cached_property
    def _tracker(self) -> "Tracker":
        from tqa_lib.engine.tracking.tracker import Tracker

        return Tracker(self._workspace)
