"""A study as it was last run, stored so that its table can be made without its script."""

from pathlib import Path
from typing import Any

import pydantic

from tqa_lib.engine.store.workspace import Workspace, file_name, load, save
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.script import Source
from tqa_lib.report.results import Stop, Tuned, Tuning
from tqa_lib.spec.data import Data
from tqa_lib.spec.outcomes import Metric
from tqa_lib.spec.study import Paper


class RowEntry(pydantic.BaseModel):
    key: str
    label: str
    model: str
    setup: str
    parent: str | None
    published: dict[str, float]
    caveat: str
    optional: bool
    trials: dict[int, str] = {}
    """The identity of each seed's trial. A row that the study has never run has none."""
    outdated: dict[int, str] = {}
    """Why a seed's trial was out of date when the study last ran."""
    tuned: Tuned | None = None
    params: dict[str, Any] = {}
    """The tuned settings as its search's journal has them."""
    stop: Stop | None = None


class BaselineEntry(pydantic.BaseModel):
    key: str
    label: str
    file: str = ""
    code: str = ""
    error: str = ""


class AcrossEntry(pydantic.BaseModel):
    """A table across a setting has a manifest for each value."""

    setting: str
    value: str
    folders: dict[str, str] = {}
    """The name of each value's folder, this one's included, in the table's order."""


class Manifest(pydantic.BaseModel):
    """One study on one split of one data set, with one set of overrides."""

    format: int = 1
    """Format 1 lists no trials, and has none of the fields after `time`."""
    name: str
    title: str
    data: Data
    metric: Metric
    paper: Paper | None
    rows: list[RowEntry]
    baselines: list[BaselineEntry]
    overrides: dict[str, Any]
    request: str
    """A hash of the overrides as they were typed."""
    time: float
    roots: list[str] = []
    """The project's folder: its whole path, and the way to it from the workspace."""
    script: str = ""
    sources: dict[str, tuple[Source, ...]] = {}
    """The source behind each hash of code, to tell later whether it has changed."""
    slots: int = 1
    """How many trials it ran at once, as far as was known."""
    metrics: list[Metric] = []
    """Those after `metric`."""
    across: AcrossEntry | None = None
    notes: list[str] = []
    tuning: Tuning | None = None

    def folder(self, workspace: Workspace) -> Path:
        part = [self.across.setting, self.across.value] if self.across else []
        if tuning := self.tuning:
            part.append(digest([tuning.space, tuning.trials, tuning.repeats, tuning.metric.name]))
        key = digest([self.name, self.data.fingerprint, self.data.split, self.overrides, *part])
        return workspace.store / "studies" / file_name(self.name) / key

    def save(self, workspace: Workspace) -> None:
        save(self, self.folder(workspace) / "study.json")

    def stored(self, workspace: Workspace) -> "Manifest | None":
        """The manifest that saving this one would replace."""
        return load(Manifest, self.folder(workspace) / "study.json")

    def parts(self, workspace: Workspace) -> list["Manifest"]:
        """The stored manifests of its whole table."""
        if not self.across:
            return [self]
        home = self.folder(workspace).parent
        found = (load(Manifest, home / n / "study.json") for n in self.across.folders.values())
        return list(filter(None, found))


def tuned_name(name: str) -> str:
    """A study's tuned table is kept beside its untuned one, and exported to another file."""
    return f"{name}-tuned"


def stored_manifests(workspace: Workspace, name: str | None = None) -> list[Manifest]:
    """The manifests of one study or of all, the latest first."""
    paths = workspace.store.glob(f"studies/{file_name(name) if name else '*'}/*/study.json")
    found = filter(None, (load(Manifest, path) for path in paths))
    return sorted(found, key=lambda manifest: -manifest.time)
