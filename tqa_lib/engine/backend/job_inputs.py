"""All that a worker is told about a sweep and about one job, and all that it tells of the job."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tqa_lib.engine.backend.transfer import DriverPath, Transfer
from tqa_lib.engine.plan.recipes import Recipe
from tqa_lib.engine.store.records import EpochRecord
from tqa_lib.identity.inputs import Observed
from tqa_lib.spec.data import Data


@dataclass(frozen=True, repr=False)
class SweepInputs:
    transfer: Transfer
    socket: Path
    """That of the fork server on the driver's node. Other nodes use a folder beside its own."""
    cpus: float = 1
    timeout: float | None = None
    snapshot: DriverPath | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    """These two are for other nodes."""
    prunes: bool = False
    """Whether a pruner must hear of each epoch at once."""


@dataclass(frozen=True, repr=False)
class JobInputs:
    identity: str
    recipe: Recipe
    seed: int
    data: Data
    prepared: DriverPath | None
    stages: Mapping[str, DriverPath]
    may_resume: bool
    """Whether all that was read before its checkpoint is unchanged."""
    sets_own_threads: bool


@dataclass(frozen=True)
class Progress:
    epochs: list[EpochRecord]
    position: int
    """How many came before these."""
    observed: Observed | None
    """What the job has read so far, if that is news."""
    may_be_pruned: bool


@dataclass(frozen=True)
class Ending:
    status: Literal["finished", "failed", "pruned", "killed", "collided"]
    error: str = ""
    details: str = ""
    observed: Observed | None = None
    warnings: tuple[str, ...] = ()
    is_setups_fault: bool = False
    has_diverged: bool = False
    last: Progress | None = None
    """The epochs that have not been told yet."""
