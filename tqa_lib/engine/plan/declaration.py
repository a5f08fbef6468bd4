"""A study as it was last declared, stored so that its table can be made without its script."""

import time
from pathlib import Path
from typing import Any

import pydantic

from tqa_lib.engine.plan.jobs import code_origins, setup_digest
from tqa_lib.engine.plan.rows import models_of, variants
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.store.records import StoredOutcomes
from tqa_lib.engine.store.workspace import Workspace, file_name, load, save
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.sources import Origin, code_digest
from tqa_lib.spec.data import Data
from tqa_lib.spec.outcomes import Metric
from tqa_lib.spec.study import Baseline, Paper, Study


class RowEntry(pydantic.BaseModel):
    key: str
    label: str
    model: str
    setup: str
    parent: str | None
    published: dict[str, float]
    caveat: str
    optional: bool


class BaselineEntry(pydantic.BaseModel):
    key: str
    label: str
    file: str


class Manifest(pydantic.BaseModel):
    """One study on one split of one data set, with one set of overrides."""

    name: str
    title: str
    data: Data
    metric: Metric
    paper: Paper | None
    rows: list[RowEntry]
    baselines: list[BaselineEntry]
    overrides: dict[str, Any]
    request: str
    """A hash of the overrides as they were typed."""
    origins: dict[str, tuple[Origin, ...]]
    """Where each model's code begins, to tell later whether it has changed."""
    time: float

    def folder(self, workspace: Workspace) -> Path:
        key = digest([self.name, self.data.fingerprint, self.data.split, self.overrides])
        return workspace.store / "studies" / file_name(self.name) / key

    def save(self, workspace: Workspace) -> None:
        save(self, self.folder(workspace) / "study.json")


def declare(study: Study, data: Data, overrides: Overrides) -> Manifest:
    paper = study.paper
    if paper and (paper.family not in ("", data.family) or paper.split not in ("", data.split)):
        paper = None
    comparable = paper is not None or study.paper is None
    rows = [
        RowEntry(
            key=key,
            label=each.row.label or key,
            model=each.model.name,
            setup=setup_digest(each.model, each.config),
            parent=each.row.parent,
            published=dict(each.row.published) if comparable else {},
            caveat=each.model.caveat(each.config),
            optional=each.row.optional,
        )
        for key, each in variants(study, overrides).items()
    ]
    return Manifest(
        name=study.name,
        title=study.title or study.name,
        data=data,
        metric=study.model.metric,
        paper=paper,
        rows=rows,
        baselines=[
            BaselineEntry(key=each.key, label=each.label, file=_baseline_file(each, data))
            for each in study.baselines
        ],
        overrides=overrides.described(models_of(study)),
        request=overrides.request(),
        origins={model.name: code_origins(model) for model in models_of(study)},
        time=time.time(),
    )


def score_baselines(study: Study, data: Data, workspace: Workspace) -> None:
    """Compute and store the study's baselines, unless that has been done."""
    for baseline in study.baselines:
        path = workspace.store / _baseline_file(baseline, data)
        if not load(StoredOutcomes, path):
            save(StoredOutcomes.of(baseline.score(data)), path)


def stored_manifests(workspace: Workspace, name: str | None = None) -> list[Manifest]:
    """The manifests of one study or of all, the latest first."""
    paths = workspace.store.glob(f"studies/{file_name(name) if name else '*'}/*/study.json")
    found = filter(None, (load(Manifest, path) for path in paths))
    return sorted(found, key=lambda manifest: -manifest.time)


def _baseline_file(baseline: Baseline, data: Data) -> str:
    inputs = [baseline.key, code_digest(baseline.score), data.fingerprint, data.split]
    return f"baselines/{digest(inputs)}.json"
