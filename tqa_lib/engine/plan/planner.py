"""Making jobs of the script's models and configs, as they stand when the sweep begins."""

import copy
import functools
import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqa_lib.base import redaction
from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.jobs import COMMAND, REVISION, Job, Watched
from tqa_lib.engine.plan.recipes import Declared, Recipe, stages_of
from tqa_lib.engine.plan.settings.configs import config_digest, with_precision
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.store.since import loaded_digests
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.store.written import Ledger
from tqa_lib.identity import prelude
from tqa_lib.identity.changes import ANY_CONTENT, Present
from tqa_lib.identity.code import Code
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.observer.paths import is_within
from tqa_lib.identity.revisions import Tree
from tqa_lib.identity.script import Script
from tqa_lib.identity.snapshot import CODE
from tqa_lib.identity.values import Hashed
from tqa_lib.spec.data import Data
from tqa_lib.spec.measuring import computed
from tqa_lib.spec.model import Model, Stage
from tqa_lib.spec.program import Program, Revision
from tqa_lib.spec.study import OpenData, Study


class Planner:
    def __init__(
        self,
        declared: Declared,
        workspace: Workspace,
        script: Script,
        precision: str,
        inputs: Sequence[str | Path] = (),
        gpus: float | None = None,
        shared: Sequence[str | Path] = (),
    ) -> None:
        self.declared, self.workspace, self.script = declared, workspace, script
        self.precision = precision
        # Data-parallel training has a batch on each card, so their number decides its result.
        self._cards = {"its number of GPUs": f"{gpus:g}"} if gpus and gpus > 1 else {}
        self.ledger = Ledger(workspace.store)
        self.shared = [os.path.realpath(self._absolute(path)) for path in shared]
        for path in self.shared:
            if script.project.root.is_relative_to(path):
                raise InputError(f"--share {path} is the whole project; name what trials may share")
        unfinished = workspace.open_sweep(declared.name)
        self.sweep = unfinished.read_text() if unfinished.exists() else uuid.uuid4().hex
        """Names this sweep, and any that resumes it."""
        self.named: set[str] = set()
        """The paths that the jobs' commands, flags and declarations name."""
        self.words: set[str] = set()
        """Those of the jobs' commands."""
        self.trees: dict[Revision, Tree] = {}
        self._presents: dict[tuple[Path | None, Tree | None], Present] = {}
        self._inputs = self._existing("--input", inputs)
        self._hashed_data: set[Path] = set()

    @functools.cached_property
    def loaded(self) -> dict[str, str]:
        """The digests of what the script has read of the user's code and of the project's files."""
        script, is_output = self.script, self.present(None).is_output
        opened = (path for path in prelude.opened() if is_within(path, str(script.project.root)))
        read = [path for path in opened if not is_output(path) and os.path.isfile(path)]  # noqa: PTH113
        return loaded_digests([*script.modules.values(), *read], script.project)

    def present(self, data: Path | None, tree: Tree | None = None) -> Present:
        if (data, tree) not in self._presents:
            self._presents[data, tree] = self._present(data).at(tree)
        return self._presents[data, tree]

    def forget_files(self) -> None:
        self._presents.clear()

    def within(self, scratch: Workspace) -> "Planner":
        """For jobs that are to leave no record."""
        planner = copy.copy(self)
        planner.workspace = scratch
        return planner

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
        by_digest: dict[str | None, str] = {}
        for each in trial.upstream():
            if by_digest.setdefault(each.stage, each.key_digest) != each.key_digest:
                raise InputError(
                    f"two different stages of {model.name} are named {each.stage!r}, so"
                    " trial.stages could hold only one; rename the other"
                )
        return trial

    def baseline(self, study: Study, position: int, data: Data) -> Job:
        baseline, model = study.baselines[position], study.model
        code = self.script.code(baseline.score, *measuring(model))
        return Job(
            label=baseline.key,
            model=model,
            stage=None,
            config={},
            data=data,
            recipe=Recipe(model.name, Overrides(), self.precision, baseline=position),
            key_digest=digest([baseline.key, code.digest, data.fingerprint, data.split]),
            code=code,
            watched=self.watched(code, data),
            train=baseline.score,
        )

    def settings(self, config: Any, data: Data) -> tuple[Hashed, list[str]]:
        """A config's hash, in which a `Path` counts by its content, and those paths."""
        paths = []

        def content(path: Path) -> str:
            paths.append(self._absolute(path))
            return f"\0{self.present(data.path).content(paths[-1])}"

        return replace(self.script.hasher, path=content)(config), paths

    def watched(
        self, code: Code, data: Data, paths: Iterable[str] = (), inputs: tuple[str, ...] = ()
    ) -> Watched:
        """Their content is taken now, before any job starts."""
        present = self.present(data.path)
        loaded = sorted(path for path in code.opened if not present.is_output(path))
        hashed_data = [str(data.path)] if data.path in self._hashed_data else []
        in_key = (*hashed_data, *(paths := tuple(paths)))
        watched = Watched((*self._inputs, *inputs), tuple(loaded), in_key, code.unknown)
        for path in (*watched.inputs, *watched.loaded):
            present.content(path)
        self.named.update(watched.inputs, paths)
        return watched

    def note_outputs(self) -> None:
        """Remember where the script's logs and output go, for later sweeps that write elsewhere."""
        self.ledger.add_outputs(map(self.script.project.name, self.script.outputs))

    def _job(
        self, label: str, recipe: Recipe, model: Model, part: Model | Stage, given: Any, data: Data
    ) -> Job:
        config = with_precision(given, self.precision)
        needs = tuple(
            self._job(label, replace(recipe, stages=(*recipe.stages, n)), model, s, s.config, data)
            for n, s in enumerate(stages_of(part, config))
        )
        settings, paths = self.settings(config, data)
        program = part.train if isinstance(part.train, Program) else None
        if part is model and (missing := [path for path in paths if not Path(path).exists()]):
            # A default may be where the model writes. What the user has given is to be read.
            for path in set(missing).difference(self.settings(model.config, data)[1]):
                raise InputError(f"cannot read {path}: there is nothing there")
        measured = measuring(model) if part is model else ()
        tree = self._tree(program, program.line(config), data) if program else None
        if program:
            code, parts = self.script.code(None), self._command(program.line(config), needs)
            parts |= {REVISION: tree.digest} if tree else {}
        else:
            code = self.script.code(part.train, part.prepare, *measured, config=settings)
            parts = {"its settings": settings.digest}
            parts |= {f"its stage {each.stage}": each.key_digest for each in needs}
        stage = part.name if isinstance(part, Stage) else None
        # A program is told its fold in its command, so a step that is not told serves them all.
        parts |= {"the data": data.content if program else data.fingerprint} | self._cards
        inputs = self._existing(f"the inputs of {part.name}", part.inputs)
        return Job(
            label=label,
            model=model,
            stage=stage,
            config=config,
            data=data,
            recipe=recipe,
            key_digest=digest(
                ["" if program else model.name, stage, data.split, parts, code.digest]
            ),
            parts=parts,
            code=code,
            watched=self.watched(code, data, paths, inputs),
            config_digest=declared_digest(part, given),
            precision=self.precision if config is not given else "",
            train=part.train,
            prepare=part.prepare,
            needs=needs,
            has_seed=not (program and stage) or program.has_seed or any(n.has_seed for n in needs),
            tree=tree,
        )

    def _tree(self, program: Program, line: list[str], data: Data) -> Tree | None:
        revision, project = program.revision, self.script.project
        if not revision.label:
            return None
        if revision not in self.trees:
            self.trees[revision] = Tree(project.root, revision)
        tree = self.trees[revision]
        for name in (project.name(self._absolute(word)) for word in line if word.endswith(CODE)):
            if tree.has_changed(name) and not (tree.path / name).exists():
                raise InputError(f"{revision.label} has no {name}, which the command names")
        if data.path and any((project.root / n).is_relative_to(data.path) for n in tree.changed):
            raise InputError(
                f"--data is the same for every row, but {revision.label} has other files in"
                f" {data.path}. Name that path in the command instead"
            )
        return tree

    def _command(self, line: list[str], needs: Sequence[Job]) -> dict[str, str]:
        """An outside program's part of its key, which holds the steps before it too."""
        redaction.remember_command(line)
        words = {part for word in line for part in (word, word.partition("=")[2])}
        self.named.update(filter(os.path.isfile, map(self._absolute, words - self.words - {""})))
        self.words |= words
        earlier = (each.parts[COMMAND] for each in needs)
        return {COMMAND: digest([self.script.project.name(self.script.directory), line, *earlier])}

    def _present(self, data: Path | None) -> Present:
        script, written = self.script, self.ledger.digests
        for output in script.outputs:
            written.setdefault(script.project.name(output), set()).add(ANY_CONTENT)
        project = replace(script.project, data=data)
        return Present(project, written, script.environment, script, self.sweep, self.shared)

    def _existing(self, source: str, paths: Sequence[str | Path]) -> tuple[str, ...]:
        found = tuple(map(self._absolute, [paths] if isinstance(paths, str | Path) else paths))
        for path in found:
            if not Path(path).exists():
                raise InputError(f"{source}: there is nothing at {path}")
        return found

    def _absolute(self, path: str | Path) -> str:
        whole = self.script.directory / os.path.expanduser(path)  # noqa: PTH111 (it may be no path)
        return os.path.realpath(whole) if ".." in whole.parts else str(whole)


def measuring(model: Model) -> tuple[Any, ...]:
    """A further root of a trial's code, if the model's metrics are computed in the trial."""
    return (found,) if (found := computed(model.all_metrics)) else ()


def declared_digest(part: Model | Stage, config: Any) -> str:
    return digest([part.name, config_digest(config)])
