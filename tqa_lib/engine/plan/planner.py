"""Making jobs of the script's models and configs, as they stand when the sweep begins."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.jobs import Job, Watched
from tqa_lib.engine.plan.recipes import Declared, Recipe, stages_of
from tqa_lib.engine.plan.settings.configs import config_digest, with_precision
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.identity.changes import Present
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.named_files import may_go_unobserved, named_files
from tqa_lib.identity.script import Code, Script
from tqa_lib.identity.values import Hashed
from tqa_lib.spec.data import Data
from tqa_lib.spec.measuring import computed
from tqa_lib.spec.model import Model, Stage
from tqa_lib.spec.study import OpenData


class Planner:
    def __init__(
        self,
        declared: Declared,
        workspace: Workspace,
        script: Script,
        precision: str,
        inputs: Sequence[str | Path] = (),
        gpus: float | None = None,
    ) -> None:
        self.declared, self.workspace, self.script = declared, workspace, script
        self.precision = precision
        # Data-parallel training has a batch on each card, so their number decides its result.
        self._cards = {"its number of GPUs": f"{gpus:g}"} if gpus and gpus > 1 else {}
        self.written = workspace.written()
        self.present = functools.cache(self._present)
        self.named = functools.cache(self._named)
        self._inputs = self._existing("--input", inputs)
        self._hashed_data: set[Path] = set()

    def open_data(self, opener: OpenData | None, path: str | None, split: str | None) -> Data:
        """A study's data: by its own opener, else any file or folder, or none."""
        if opener:
            return opener(path, split)
        if path is None:
            return Data("the script's own data", "", split or "val")
        location = Path(*self._existing("--data", [path]))
        self._hashed_data.add(location)
        content = self.present(location).content(str(location))
        return Data(location.resolve().name, content, split or "val", location)

    def trial(self, label: str, recipe: Recipe, model: Model, config: Any, data: Data) -> Job:
        """The job that trains one config with seed 0, and through `needs` its stages."""
        trial = self._job(label, recipe, model, model, config, data)
        families: dict[str | None, str] = {}
        for each in trial.upstream():
            if families.setdefault(each.stage, each.family) != each.family:
                raise InputError(
                    f"two different stages of {model.name} are named {each.stage!r}, so"
                    " trial.stages could hold only one; rename the other"
                )
        return trial

    def settings(self, config: Any, data: Data) -> tuple[Hashed, list[str]]:
        """A config's hash, in which a `Path` counts by its content, and those paths."""
        paths = []

        def content(path: Path) -> str:
            paths.append(self._absolute(path))
            return f"\0{self.present(data.path).content(paths[-1])}"

        return replace(self.script.hasher, path=content)(config), paths

    def watched(
        self,
        code: Code,
        data: Data,
        strings: Iterable[str] = (),
        paths: Iterable[str] = (),
        inputs: tuple[str, ...] = (),
    ) -> Watched:
        """Their content is taken now, before any job starts."""
        present = self.present(data.path)
        found = {*self.named(code.strings), *self.named(frozenset(strings))}
        found = {*filter(may_go_unobserved, found), *self.named(code.opened)}
        named = sorted(path for path in found if not present.is_output(path))
        hashed_data = [str(data.path)] if data.path in self._hashed_data else []
        watched = Watched((*self._inputs, *inputs), tuple(named), (*hashed_data, *paths))
        for path in (*watched.inputs, *watched.named):
            present.content(path)
        return watched

    def note_written(self, written: Mapping[str, str]) -> None:
        """Remember, in the workspace too, that these paths are outputs rather than data."""
        if new := {n: left for n, left in written.items() if left not in self.written.get(n, ())}:
            self.workspace.add_written(new)
            for name, left in new.items():
                self.written.setdefault(name, set()).add(left)

    def note_outputs(self) -> None:
        """Remember where the script's logs and output go, for later sweeps that write elsewhere."""
        self.note_written(dict.fromkeys(map(self.script.project.name, self.script.outputs), ""))

    def _job(
        self, label: str, recipe: Recipe, model: Model, part: Model | Stage, given: Any, data: Data
    ) -> Job:
        config = with_precision(given, self.precision)
        needs = tuple(
            self._job(label, replace(recipe, stages=(*recipe.stages, n)), model, s, s.config, data)
            for n, s in enumerate(stages_of(part, config))
        )
        settings, paths = self.settings(config, data)
        if part is model and (missing := [path for path in paths if not Path(path).exists()]):
            # A default may be where the model writes. What the user has given is to be read.
            for path in set(missing).difference(self.settings(model.config, data)[1]):
                raise InputError(f"cannot read {path}: there is nothing there")
        measured = measuring(model) if part is model else ()
        code = self.script.code(part.train, part.prepare, *measured, config=settings)
        stage = part.name if isinstance(part, Stage) else None
        parts = {"its settings": settings.digest, "the data": data.fingerprint} | self._cards
        parts |= {f"its stage {each.stage}": each.family for each in needs}
        inputs = self._existing(f"the inputs of {part.name}", part.inputs)
        return Job(
            label=label,
            model=model,
            stage=stage,
            config=config,
            data=data,
            recipe=recipe,
            family=digest([model.name, stage, data.split, parts, code.digest]),
            parts=parts,
            code=code,
            watched=self.watched(code, data, settings.strings, paths, inputs),
            setup=setup_digest(part, given),
            precision=self.precision if config is not given else "",
            train=part.train,
            prepare=part.prepare,
            needs=needs,
        )

    def _present(self, data: Path | None) -> Present:
        project = replace(self.script.project, data=data)
        for output in self.script.outputs:
            self.written.setdefault(project.name(output), set())
        return Present(project, self.written, self.script.environment, self.script)

    def _named(self, strings: frozenset[str]) -> list[str]:
        script = self.script
        beside = (Path(file).parent for file in script.modules.values())
        return named_files(strings, [script.directory, *beside])

    def _existing(self, source: str, paths: Sequence[str | Path]) -> tuple[str, ...]:
        found = tuple(map(self._absolute, [paths] if isinstance(paths, str | Path) else paths))
        for path in found:
            if not Path(path).exists():
                raise InputError(f"{source}: there is nothing at {path}")
        return found

    def _absolute(self, path: str | Path) -> str:
        whole = self.script.directory / Path(path).expanduser()
        return os.path.realpath(whole) if ".." in whole.parts else str(whole)


def measuring(model: Model) -> tuple[Any, ...]:
    """A further root of a trial's code, if the model's metrics are computed in the trial."""
    return (found,) if (found := computed(model.all_metrics)) else ()


def setup_digest(part: Model | Stage, config: Any) -> str:
    return digest([part.name, config_digest(config)])
