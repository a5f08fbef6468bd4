"""What the workspace remembers of MLflow, so that it can be read without importing MLflow."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pydantic

from tqa_lib.engine.store.records import Record, Status
from tqa_lib.engine.store.workspace import Workspace, load, save
from tqa_lib.identity.hashing import digest


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workspace.database}"


def stamp(record: Record, status: Status) -> str:
    """Changes whenever a job's run has to."""
    return status if status == "finished" else digest([status, len(record.history), record.error])


@dataclass(frozen=True)
class Summary:
    """The run of a whole sweep or search."""

    place: Path
    """The folder that it mirrors."""
    kind: str
    study: str
    name: str
    state: str
    """Changes whenever what `write` writes does."""
    write: Callable[[Path], None]
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    failed: bool = False


class Receipt(pydantic.BaseModel):
    run_id: str | None
    """None from just before the run is made until it has been filled."""
    state: str


class Receipts:
    """A folder's receipts, one for each MLflow store that it has been mirrored to."""

    def __init__(self, folder: Path) -> None:
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        self._folder = folder
        self._current = folder / f"mlflow-{digest(uri)[:8] if uri else 'workspace'}.json"

    def read(self) -> Receipt | None:
        return load(Receipt, self._current)

    def write(self, run_id: str | None, state: str) -> None:
        if (receipt := Receipt(run_id=run_id, state=state)) != self.read():
            save(receipt, self._current)

    def run_ids(self) -> list[str]:
        """The folder's runs, that of the current store first."""
        paths = sorted(self._folder.glob("mlflow-*.json"), key=lambda path: path != self._current)
        receipts = (load(Receipt, path) for path in paths)
        return [receipt.run_id for receipt in receipts if receipt and receipt.run_id]
