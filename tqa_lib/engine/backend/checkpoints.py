"""Keeping a job's latest checkpoint where any machine can resume from it."""

from pathlib import Path

import pydantic

from tqa_lib.base import files
from tqa_lib.engine.backend.transfer import JobFolder
from tqa_lib.engine.store.records import EpochRecord
from tqa_lib.engine.store.workspace import CHECKPOINT, load, save


class _Progress(pydantic.BaseModel):
    history: list[EpochRecord]


def keep(stored: JobFolder, folder: Path, history: list[EpochRecord]) -> None:
    """Put away a folder that the job's process has filled, in place of the earlier ones."""
    save(_Progress(history=history), folder / "progress.json")
    files.seal(folder)
    name = f"{CHECKPOINT}{len(history):06}"
    stored.put(folder, name)
    drop(stored, but=name)


def drop(stored: JobFolder, but: str = "") -> None:
    for name in _names(stored) - {but}:
        stored.drop(name)


def latest(stored: JobFolder) -> tuple[Path, list[EpochRecord]] | None:
    """The newest one that is whole, with the epochs behind it."""
    for name in sorted(_names(stored), reverse=True):
        folder = stored.get(name)
        if files.is_whole(folder) and (progress := load(_Progress, folder / "progress.json")):
            return folder, progress.history
    return None


def _names(stored: JobFolder) -> set[str]:
    return {name for name in stored.names() if name.startswith(CHECKPOINT)}
