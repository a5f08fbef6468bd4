"""What a job's own code logged to MLflow, as plain files: `logged.json` and `artifacts/`."""

from pathlib import Path
from typing import NamedTuple, Self

import pydantic

from tqa_lib.engine.store.workspace import load, save

ARTIFACTS = "artifacts"
_FILE = "logged.json"


class Point(NamedTuple):
    step: int
    value: float
    time: int
    """In milliseconds."""


class Captured(pydantic.BaseModel, ser_json_inf_nan="constants"):
    metrics: dict[str, list[Point]] = {}
    params: dict[str, str] = {}
    tags: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        return load(cls, folder / _FILE) or cls()

    def write(self, folder: Path) -> None:
        save(self, folder / _FILE)
