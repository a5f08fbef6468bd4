"""What the mirror needs of an MLflow store. It is reached by MLflow's client or by SQL."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from tqa_lib.engine.tracking.captured import Point


@dataclass(frozen=True)
class Experiment:
    id: str
    artifact_location: str
    is_active: bool


@dataclass(frozen=True)
class StoredRun:
    id: str
    experiment_id: str
    artifact_uri: str
    status: str
    end_time: int | None = None
    is_active: bool = True
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, str] = field(default_factory=dict)
    latest: Mapping[str, float] = field(default_factory=dict)
    has_data: bool = False


@dataclass(frozen=True)
class DataInput:
    name: str
    digest: str
    source: str
    context: str


class RunStore(Protocol):
    """Writing to a deleted run or experiment raises, except in `tag_runs`."""

    uri: str

    def opened(self) -> AbstractContextManager[None]:
        """Every other call is made in such a block."""

    def commit(self) -> None:
        """Make what has been written so far outlast a crash."""

    def check(self) -> None:
        """Raise if the store cannot be reached."""

    def experiment(self, name: str) -> Experiment | None: ...

    def create_experiment(self, name: str, artifacts: str | None, tags: Mapping[str, str]) -> None:
        """Without `artifacts`, a service chooses where they go."""

    def restore_experiment(self, experiment_id: str) -> None: ...

    def run(self, run_id: str) -> StoredRun | None: ...

    def create_run(
        self, experiment_id: str, name: str, start_time: int, tags: Mapping[str, str]
    ) -> StoredRun: ...

    def delete_run(self, run_id: str) -> None: ...

    def set_status(self, run_id: str, status: str, end_time: int | None) -> None:
        """A run that ends without an `end_time` ends now."""

    def log(
        self,
        run_id: str,
        metrics: Sequence[tuple[str, Point]],
        params: Mapping[str, str],
        tags: Mapping[str, str],
    ) -> None: ...

    def log_data(self, run_id: str, inputs: Sequence[DataInput]) -> None: ...

    def history(self, run_id: str, metric: str) -> list[Point]: ...

    def tagged(self, experiments: Collection[str], tag: str, value: str = "") -> dict[str, str]:
        """The tag's value by run, for the living runs that have it, or have that value."""

    def tag_runs(self, tag: str, values: Mapping[str, str]) -> None: ...

    def delete_tag(self, run_id: str, tag: str) -> None: ...
