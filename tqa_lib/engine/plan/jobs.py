"""A job is one trial or one stage, with a hash of all that is known to decide its result."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tqa_lib.engine.plan.recipes import Recipe
from tqa_lib.identity.code import Code
from tqa_lib.identity.revisions import Tree
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model
from tqa_lib.spec.program import Program

Key = tuple[str, int]
"""What names a job: its `key_digest` and its seed. A stored result is named by its identity."""
COMMAND, REVISION = "its command", "its revision"
"""Among the parts of an outside program's key. A result serves any revision that has its inputs."""


@dataclass(frozen=True)
class Watched:
    """The paths that a job is taken to read, whether or not it is seen to."""

    inputs: tuple[str, ...] = ()
    """What `--input` and `inputs=` name."""
    loaded: tuple[str, ...] = ()
    """What the script has loaded into a library's own state, or holds open."""
    in_key: tuple[str, ...] = ()
    """`--data` and the `Path` settings, whose content is part of the job's key."""
    unknown: tuple[str, ...] = ()
    """What it uses that may have come from any file of the project."""


@dataclass(frozen=True, eq=False)
class Job:
    label: str
    """The first row that asked for it."""
    model: Model
    stage: str | None
    """The stage's name; None for a trial."""
    config: Any
    data: Data
    recipe: Recipe
    key_digest: str
    """A hash of `parts` and `code`. Jobs that differ in their seed alone share it."""
    code: Code
    watched: Watched
    train: Callable[..., Any]
    prepare: Callable[[Any, Data], Path] | None = None
    needs: tuple["Job", ...] = ()
    parts: Mapping[str, str] = field(default_factory=dict)
    config_digest: str = ""
    """A hash of the config as declared, which outlasts changes of code and hardware."""
    precision: str = ""
    """What "auto" came to; "" if the config has no such setting."""
    seed: int = 0
    has_seed: bool = True
    """A step that no seed reaches serves every seed."""
    tree: Tree | None = None
    """What it runs in, if that is not the working tree."""

    @property
    def key(self) -> Key:
        """Jobs with equal keys give equal results, as long as what they read is the same."""
        return self.key_digest, self.seed

    @property
    def name(self) -> str:
        seed = f" seed {self.seed}" * self.has_seed
        fold = f" fold {self.data.fold}" * (self.data.fold is not None)
        return f"{self.label}{seed}{fold}" + (f" [{self.stage}]" if self.stage else "")

    @property
    def revision(self) -> str:
        return self.tree.revision.label if self.tree else ""

    @property
    def command(self) -> list[str]:
        """An outside program's filled-in command. A function has none."""
        return self.train.line(self.config, self.seed) if isinstance(self.train, Program) else []

    def with_seed(self, seed: int) -> "Job":
        needs = tuple(each.with_seed(seed) for each in self.needs)
        return replace(self, seed=seed, needs=needs) if self.has_seed else self

    def upstream(self) -> Iterator["Job"]:
        """Every stage that this job depends on, however indirectly."""
        for stage in self.needs:
            yield from stage.upstream()
            yield stage
