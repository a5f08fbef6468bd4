"""The workspace is the truth: one folder per identity, written atomically, claimed by a lock."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pydantic
from filelock import FileLock, Timeout

from tqa_lib.base import files, formats, migrations
from tqa_lib.base.errors import InputError
from tqa_lib.base.locks import OTHER_WORKSPACE, require_locks
from tqa_lib.engine.store.records import Record, Result, StoredOutcomes
from tqa_lib.identity.code import Code
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.inputs import Inputs

ATTEMPT = "attempt"
"""The folder that keeps the log of a job that did not finish."""
UPKEEP_LOCK = "upkeep.lock"
CHECKPOINT = "checkpoint-"
FILES = "files"
"""In a result or an attempt, what the job wrote in the project, by its paths there."""
WORKING = "project"
"""In a running job's scratch folder, a link to its private copy of the project, if it has one."""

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
        self.files = path / "result" / FILES
        self.working = path / "scratch" / WORKING

    @property
    def seal(self) -> Path:
        return self.output.with_name(files.SEAL)

    @property
    def freed(self) -> Path:
        """The name that the seal takes when the output is freed."""
        return self.output.with_name(".freed.json")

    def record(self) -> Record | None:
        record = load(Record, file := self.path / "record.json")
        if record and not record.directory:  # which only earlier formats lack
            return Record.model_validate(migrations.record(file))
        return record

    def save(self, record: Record) -> None:
        save(record, self.path / "record.json")

    def result(self) -> Result | None:
        return load(Result, self.path / "result" / "result.json")

    def outcomes(self) -> StoredOutcomes | None:
        return load(StoredOutcomes, self.path / "result" / "outcomes.json")

    def is_whole(self) -> bool:
        """Whether the result, weights included, is exactly as the worker wrote it."""
        return files.is_whole(self.path / "result")

    def is_usable(self, record: Record) -> bool:
        """Whether it has finished, and a trial's outcomes or a stage's output are undamaged."""
        if not record.is_finished or not (result := self.result()):
            return False
        return self.is_whole() if record.stage else result.is_raw or self.outcomes() is not None

    def log(self) -> Path | None:
        """What the job printed, or has printed so far if it is running on this machine."""
        places = ("result", "scratch/result", ATTEMPT)
        return next(filter(Path.exists, (self.path / p / "log.txt" for p in places)), None)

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
            formats.WORKSPACE.check((self.store / "format").read_text().strip(), self.store)

    def create(self) -> None:
        """Also raises an earlier format to this one, which only adds to it."""
        require_locks(self.store / UPKEEP_LOCK, OTHER_WORKSPACE)
        if not self.is_current():
            files.write_text(self.store / "format", f"{formats.WORKSPACE.version}\n")

    def is_current(self) -> bool:
        """Whether it exists, and has this release's format."""
        file = self.store / "format"
        return file.exists() and file.read_text().strip() == str(formats.WORKSPACE.version)

    def folder(self, identity: str) -> Folder:
        return Folder(self.store / "jobs" / identity)

    def records(self) -> Iterator[tuple[Folder, Record]]:
        for folder in map(Folder, sorted(self.store.glob("jobs/*"))):
            if record := folder.path.is_dir() and folder.record():
                yield folder, record

    def release_abandoned(self, records: Iterable[Record]) -> None:
        """Mark as interrupted those of some jobs that a sweep was running when it was killed."""
        for folder in (self.folder(each.identity) for each in records if each.status == "running"):
            if lock := folder.claim():
                try:
                    if (record := folder.record()) and record.status == "running":
                        folder.save(record.model_copy(update={"status": "interrupted"}))
                finally:
                    lock.release()

    def keep_inputs(self, inputs: Inputs) -> str:
        """Store a record of inputs, which many jobs may share, and return its name."""
        name = digest(text := inputs.dump())
        if not Inputs.load(path := self.store / "inputs" / f"{name}.json"):
            files.write_text(path, text)
        return name

    def inputs(self, name: str) -> Inputs:
        found = Inputs.load(self.store / "inputs" / f"{name}.json")
        return found or Inputs(doubts=["the record of its inputs is damaged"])

    def keep_code(self, code: Code) -> None:
        if not (path := self.store / "code" / f"{code.digest}.json").exists():
            files.write_text(path, json.dumps(code.parts))

    def code_parts(self, name: str) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.store / "code" / f"{name}.json").read_bytes()))
        return {}

    def open_sweep(self, study: str) -> Path:
        """While a sweep of the study is unfinished, this file holds the name of that sweep."""
        return self.store / "unfinished" / file_name(study)
