"""A study as it was run, stored so that its table can be made without its script."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic

from tqa_lib.base import migrations
from tqa_lib.engine.store.records import STORED_NAMES
from tqa_lib.engine.store.workspace import Workspace, file_name, load
from tqa_lib.identity.code import Source
from tqa_lib.identity.hashing import digest
from tqa_lib.reading.rules import Rules
from tqa_lib.report.results import Stop, Sweep, Tuned, Tuning
from tqa_lib.spec.data import Data
from tqa_lib.spec.outcomes import Metric
from tqa_lib.spec.program import Revision
from tqa_lib.spec.study import Paper

LAST_NUMBER = "last-number.txt"
"""Written when a table becomes part of another, so that its number never means a third."""


class RowEntry(pydantic.BaseModel):
    model_config = STORED_NAMES

    key: str
    label: str
    model: str
    config_digest: str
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
    placeholders: dict[str, Any] | None = None
    """Those of an outside program. A study that ran the same command may have named others."""
    revision: Revision | None = None
    """Its patches are named within the project."""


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
    """One study on one split or fold of one data set, with one set of overrides."""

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
    loaded: dict[str, str] = {}
    """The digests of the user's files that the script had read when its sweep began."""
    own_variables: list[str] = []
    """The variables that the script had set by then."""
    slots: int = 1
    """How many trials it ran at once, as far as was known."""
    metrics: list[Metric] = []
    """Those after `metric`."""
    across: AcrossEntry | None = None
    notes: list[str] = []
    tuning: Tuning | None = None
    rules: Rules = Rules()
    sweeps: list[Sweep] = []
    imported: str = ""
    """For a table of runs that were made elsewhere, their name. Its rows list no trials."""
    imported_counts: tuple[int, int] = (0, 0)
    """How many of those had a score, and how many had none."""
    number: int = pydantic.Field(default=0, exclude=True)
    """That of its table, once it is stored."""

    @property
    def key(self) -> str:
        """The same for every sweep of the study on this data with these overrides."""
        part = [self.across.setting, self.across.value] if self.across else []
        if tuning := self.tuning:
            part.append(digest([tuning.space, tuning.trials, tuning.repeats, tuning.metric.name]))
            part += [str(tuning.race)] * bool(tuning.race)
        return digest([self.name, self.data.fingerprint, self.data.split, self.overrides, *part])

    @property
    def prefix(self) -> str:
        """Such as `cora/fold0/`, to tell its rows from those of the table's other manifests."""
        fold = f"fold{self.data.fold}/" * (self.data.fold is not None)
        return f"{self.across.value}/{fold}" if self.across else fold

    @property
    def data_name(self) -> str:
        """Such as "TQA subset (val, 3 folds)"."""
        folds = f", {self.data.folds} folds" * bool(self.data.folds)
        return self.data.name if self.imported else f"{self.data.name} ({self.data.split}{folds})"

    def folder(self, workspace: Workspace) -> Path:
        """Holds the link to the MLflow run that shows the latest table with its key."""
        return study_home(workspace, self.name) / self.key

    def trials(self) -> dict[tuple[str, int], str]:
        """The identities, by row and seed."""
        return {(row.key, seed): each for row in self.rows for seed, each in row.trials.items()}

    def stored(self, workspace: Workspace) -> "Manifest | None":
        """The latest stored manifest with its key."""
        return next((m for m in stored_manifests(workspace, self.name) if m.key == self.key), None)

    def parts(self, workspace: Workspace) -> list["Manifest"]:
        """The stored manifests of its whole table."""
        tables = stored_tables(workspace, self.name) if self.across or self.data.folds else []
        return next((table.parts for table in tables if table.number == self.number), [self])


class StoredTable(pydantic.BaseModel):
    """One of a study's tables. Its file is named by its number."""

    parts: list[Manifest] = pydantic.Field(min_length=1)
    """One for each value that the table goes across, and within it for each fold."""
    given_up: bool = False
    """Whether the user has told `tqa gc` that its trials' files may go."""

    @property
    def name(self) -> str:
        return self.parts[0].name

    @property
    def number(self) -> int:
        return self.parts[0].number

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def time(self) -> float:
        return max(part.time for part in self.parts)

    def set_number(self, number: int) -> None:
        for part in self.parts:
            part.number = number

    def file(self, workspace: Workspace) -> Path:
        return study_home(workspace, self.name) / f"{self.number}.json"

    def identities(self) -> set[str]:
        return {identity for part in self.parts for identity in part.trials().values()}

    def overlaps(self, other: "StoredTable") -> bool:
        """Whether the two were run, at least in part, on the same data with the same overrides."""
        return not {part.key for part in self.parts}.isdisjoint(part.key for part in other.parts)


def tuned_name(name: str) -> str:
    """A study's tuned table is kept beside its untuned one, and exported to another file."""
    return f"{name}-tuned"


def study_home(workspace: Workspace, name: str) -> Path:
    return workspace.store / "studies" / file_name(name)


def free_number(home: Path, wanted: int = 0) -> int:
    """One that no table of a study has had: the wanted one, or else the next."""
    taken, retired = _numbered(home), 0
    with suppress(FileNotFoundError, ValueError):
        retired = int((home / LAST_NUMBER).read_text())
    return wanted if wanted > retired and wanted not in taken else max([retired, *taken]) + 1


def stored_tables(workspace: Workspace, name: str | None = None) -> list[StoredTable]:
    """The tables of one study or of all, the latest first."""
    homes = [study_home(workspace, name)] if name else workspace.store.glob("studies/*/")
    tables = (table for home in homes for table in _tables(workspace, home))
    return sorted(tables, key=lambda table: (-table.time, -table.number))


def stored_manifests(workspace: Workspace, name: str | None = None) -> list[Manifest]:
    """The parts of `stored_tables`, the latest first."""
    return [part for table in stored_tables(workspace, name) for part in reversed(table.parts)]


def damaged_tables(workspace: Workspace) -> Iterator[Path]:
    for home in workspace.store.glob("studies/*/"):
        yield from (path for path in _numbered(home).values() if not load(StoredTable, path))
        yield from (path for path in home.glob(migrations.UNNUMBERED) if not load(Manifest, path))


def _numbered(home: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in home.glob("*.json") if path.stem.isdecimal()}


def unnumbered(home: Path) -> list[Path]:
    """A study's manifests of earlier formats, until `history` gives their tables files."""
    return [path for path in home.glob(migrations.UNNUMBERED) if load(Manifest, path)]


def _tables(workspace: Workspace, home: Path) -> list[StoredTable]:
    """Those of earlier formats are numbered as they are read, in the order in which they ran."""
    old = migrations.tables(unnumbered(home), workspace.store / "jobs")
    tables = []
    for number, path in _numbered(home).items():
        if table := load(StoredTable, path):
            table.set_number(number)
            tables.append(table)
    migrated = {(part.key, part.time) for table in tables for part in table.parts} if old else set()
    for table in map(StoredTable.model_validate, old):
        if not migrated.issuperset((part.key, part.time) for part in table.parts):
            table.set_number(max([free_number(home), *(each.number + 1 for each in tables)]))
            tables.append(table)
    return tables
