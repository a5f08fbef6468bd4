"""How long jobs will take, judged by earlier ones."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.workspace import Workspace

Kind = tuple[str, str | None, str]
"""Jobs of one model and stage on the same data are taken to cost about the same."""

_ENOUGH = 9


def kind_of(job: Job) -> Kind:
    return job.model.name, job.stage, job.data.fingerprint


class Estimates:
    def __init__(self, workspace: Workspace, finished: Sequence[Record]) -> None:
        """`finished` has the latest first."""
        self._workspace, self._finished = workspace, finished

    def typical(self, kind: Kind) -> float | None:
        """The median seconds of the workspace's finished jobs of a kind."""
        return self._medians.get(kind)

    def seconds(self, job: Job) -> float | None:
        """As `typical`, but going by jobs with the same config where there are any."""
        return self._medians.get((*kind_of(job), job.setup)) or self.typical(kind_of(job))

    @cached_property
    def _medians(self) -> dict[tuple[str | None, ...], float]:
        seconds: dict[tuple[str | None, ...], list[float]] = defaultdict(list)
        for record in self._finished:
            kind = record.model, record.stage, record.data.fingerprint
            is_wanted = len(seconds[*kind, record.setup]) < _ENOUGH
            if is_wanted and (result := self._workspace.folder(record.identity).result()):
                for key in (kind, (*kind, record.setup)):
                    seconds[key].append(result.seconds)
        return {key: statistics.median(values) for key, values in seconds.items() if values}


def duration(seconds: float) -> str:
    """Such as "40 s", "12 min" or "3.5 h"."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
