"""What a sweep or search asks to have in MLflow, besides its jobs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqa_lib.report.results import Across, Results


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
    rows: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The identities of each row's trials, finished or not."""
    results: Results | Across | None = None
