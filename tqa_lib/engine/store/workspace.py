"""The workspace is the truth: one folder per identity, written atomically, claimed by a lock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pydantic
from filelock import FileLock, Timeout

from tqa_lib.base import files
from tqa_lib.base.errors import InputError
from tqa_lib.engine.store.records import Record, Result, StoredOutcomes
from tqa_lib.identity.hashing import digest

FORMAT = 1
CHECKPOINT = "checkpoint-"

M = TypeVar("M", bound=pydantic.BaseModel)


def load(kind: type[M], path: Path) -> M | None:
    """What a file holds, or None if it is missing or damaged, so that it is made again."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, pydantic.ValidationError):
        return None


def save(value: pydantic.BaseModel, path: Path) -> None:
    files.write_text(path, value.model_dump_json())


def file_name(name: str) -> str:
    """A name of the user's, made safe for a path and still distinct."""
    safe = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]
    return safe if safe == name else f"{safe}-{digest(name)[:8]}"


class Folder:
    """One job's place in the workspace."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = path.name
        self.output = path / "result" / "output"

    def record(self) -> Record | None:
        return load(Record, self.path / "record.json")

    def save(self, record: Record) -> None:
        save(record, self.path / "record.json")

    def result(self) -> Result | None:
        return load(Result, self.path / "result" / "result.json")

    def outcomes(self) -> StoredOutcomes | None:
        return load(StoredOutcomes, self.path / "result" / "outcomes.json")

    def is_whole(self) -> bool:
        """Whether the result, weights included, is exactly as the worker wrote it."""
        return files.is_whole(self.path / "result")

    def drop_checkpoints(self) -> None:
        for checkpoint in self.path.glob(f"{CHECKPOINT}*"):
            files.remove(checkpoint)

    def claim(self) -> FileLock | None:
        """The lock on this job, unless another sweep holds it. It dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / "lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return lock
        return None


class Workspace:
    """A folder with `mlflow.db` and, in `tqa-store`, all that it mirrors."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.store = self.root / "tqa-store"
        self.database = self.root / "mlflow.db"
        if self.root.is_file():
            raise InputError(f"the workspace {self.root} is a file, not a folder")
        with suppress(FileNotFoundError):
            found = (self.store / "format").read_text().strip()
            if found != str(FORMAT):
                raise InputError(
                    f"{self.store} has format {found!r}, and this release reads format {FORMAT}."
                    " Upgrade tqa-lib, or choose another --workspace."
                )

    def create(self) -> None:
        if not (self.store / "format").exists():
            files.write_text(self.store / "format", f"{FORMAT}\n")

    def folder(self, identity: str) -> Folder:
        return Folder(self.store / "jobs" / identity)

    def records(self) -> Iterator[tuple[Folder, Record]]:
        for folder in map(Folder, sorted(self.store.glob("jobs/*"))):
            if record := folder.path.is_dir() and folder.record():
                yield folder, record
