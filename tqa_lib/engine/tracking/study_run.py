"""What a sweep or search asks to have in MLflow, besides its jobs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class StudyRun:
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
