"""A job is one trial or one stage, named by a hash of everything that decides its result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.settings.configs import config_digest, with_precision
from tqa_lib.identity.hashing import content_digest, digest
from tqa_lib.identity.sources import Origin, origins_digest, origins_of
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model, Stage
from tqa_lib.spec.study import OpenData


@dataclass(frozen=True, eq=False)
class Job:
    identity: str
    name: str
    """For people: the first row that asked for it, and the seed."""
    model: Model
    stage: str | None
    """The stage's name; None for a trial."""
    seed: int
    config: Any
    setup: str
    """A hash of the config as declared, which outlasts changes of code and hardware."""
    precision: str
    """What "auto" came to; "" if the config has no such setting."""
    data: Data
    origins: tuple[Origin, ...]
    train: Callable[..., Any]
    prepare: Callable[[Any, Data], Path] | None
    needs: tuple["Job", ...]

    @property
    def code(self) -> str:
        return origins_digest(self.origins)

    def upstream(self) -> Iterator["Job"]:
        """Every stage that this job depends on, however indirectly."""
        for stage in self.needs:
            yield from stage.upstream()
            yield stage


def trial_job(name: str, model: Model, config: Any, seed: int, data: Data, precision: str) -> Job:
    """The job that trains one config with one seed, and through `needs` its stages."""

    def job(part: Model | Stage, declared: Any) -> Job:
        resolved = with_precision(declared, precision)
        stage, stages = (
            (part.name, part.needs) if isinstance(part, Stage) else (None, part.stages(resolved))
        )
        origins = code_origins(part)
        needs = tuple(job(each, each.config) for each in stages)
        inputs = [model.name, stage, config_digest(resolved), seed, data.fingerprint, data.split]
        return Job(
            identity=digest([*inputs, origins_digest(origins), [n.identity for n in needs]]),
            name=f"{name} seed {seed}" + (f" [{stage}]" if stage else ""),
            model=model,
            stage=stage,
            seed=seed,
            config=resolved,
            setup=setup_digest(part, declared),
            precision=precision if resolved != declared else "",
            data=data,
            origins=origins,
            train=part.train,
            prepare=part.prepare,
            needs=needs,
        )

    trial = job(model, config)
    named: dict[str | None, str] = {}
    for each in trial.upstream():
        if named.setdefault(each.stage, each.identity) != each.identity:
            raise InputError(
                f"two different stages of {model.name} are named {each.stage!r}, so"
                " trial.stages could hold only one; rename the other"
            )
    return trial


def setup_digest(part: Model | Stage, config: Any) -> str:
    return digest([part.name, config_digest(config)])


def code_origins(part: Model | Stage) -> tuple[Origin, ...]:
    """Where the code that decides a model's or a stage's result begins."""
    code: list[Any] = [part.train, part.prepare, type(part.config)]
    if isinstance(part, Model) and part.stages is not Model.stages:
        code.append(part.stages)
    return origins_of(*filter(None, code))


def open_data(opener: OpenData | None, path: str | None, split: str | None) -> Data:
    """A study's data: by its own opener, else any file or folder, or none."""
    if opener:
        return opener(path, split)
    if path is None:
        return Data("the script's own data", "", split or "val")
    location = Path(path).expanduser().absolute()
    if not location.exists():
        raise InputError(f"--data: there is nothing at {location}")
    return Data(location.resolve().name, content_digest(location), split or "val", location)
