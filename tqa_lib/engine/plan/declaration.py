"""From a study, as declared, to its manifest and its trials."""

import functools
import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tqa_lib.base import redaction
from tqa_lib.base.errors import InputError
from tqa_lib.engine.plan.across import Part, table_parts
from tqa_lib.engine.plan.folds import NO_FOLD, Fold, folds_of
from tqa_lib.engine.plan.jobs import Job
from tqa_lib.engine.plan.planner import Planner, declared_digest, measuring
from tqa_lib.engine.plan.recipes import Recipe
from tqa_lib.engine.plan.reuse import Reuse
from tqa_lib.engine.plan.rows import Variant, further_metrics, models_of, pick, rules_of, variants
from tqa_lib.engine.plan.settings.configs import shareable
from tqa_lib.engine.plan.settings.overrides import Overrides
from tqa_lib.engine.plan.settings.secrets import remember
from tqa_lib.engine.store.manifests import AcrossEntry, BaselineEntry, Manifest, RowEntry
from tqa_lib.identity.changes import in_brief
from tqa_lib.spec.data import Data
from tqa_lib.spec.program import Program
from tqa_lib.spec.settings import walk
from tqa_lib.spec.study import Study


@dataclass(frozen=True)
class Plan:
    study: Study
    manifest: Manifest
    trials: dict[str, list[Job]]
    """Each chosen row's trials, by seed."""
    earlier: dict[str, list[tuple[Job, str]]]
    """The trials of the other rows that the study has run, each with the identity that it had."""

    def jobs(self) -> list[Job]:
        """The distinct trials."""
        distinct: dict[tuple[str, int], Job] = {}
        for jobs in self.trials.values():
            for job in jobs:
                distinct.setdefault(job.key, job)
        return list(distinct.values())

    def row(self, key: str) -> RowEntry:
        return next(row for row in self.manifest.rows if row.key == key)

    def full_key(self, row: str) -> str:
        """Such as `cora/full`, in a table that goes across a setting."""
        return f"{self.manifest.across.value}/{row}" if self.manifest.across else row


def plan(
    study: Study,
    planner: Planner,
    open_data: Callable[[], Data],
    overrides: Overrides,
    *,
    rows: Sequence[str] | None,
    seeds: Sequence[int],
    part: Part | None = None,
    fold: Fold = NO_FOLD,
) -> Plan:
    given, overrides = overrides, fold.over(overrides, study)
    declared = variants(study, part.over(overrides, study) if part else overrides)
    for each in declared.values():
        remember(each.model, each.config, planner.script.environment)
    declared = {redaction.clean_label(key): each for key, each in declared.items()}
    if part:
        part = replace(part, label=str(shareable({part.setting: part.label})[part.setting]))
    usual = [key for key, each in declared.items() if not each.row.optional]
    keys = pick("row", rows, list(declared)) if rows else usual
    # Last, since it may download, and a mistyped flag should not wait for that.
    data = open_data().in_fold(*fold)
    manifest = declare(study, declared, data, given)
    if part:
        _make_part(manifest, part, study, [declared[key] for key in keys], given)

    def trial(key: str) -> Job:
        each = declared[key]
        # A search confirms its best config with a study that the script knows nothing of.
        row, changes = (each.row.key, {}) if study is planner.declared else (None, each.row.changes)
        recipe = Recipe(each.model.name, overrides, planner.precision, row, changes, part=part)
        label = f"{part.label}/{key}" if part else key
        return planner.trial(label, recipe, each.model, each.config, data)

    trials = {key: list(map(trial(key).with_seed, seeds)) for key in keys}
    earlier = {}
    for row in _stored_rows(manifest, planner):
        if row.trials and row.key in declared and row.key not in trials:
            job = trial(row.key)
            earlier[row.key] = [(job.with_seed(seed), was) for seed, was in row.trials.items()]
            next(own for own in manifest.rows if own.key == row.key).stop = row.stop
    for baseline in study.baselines:
        planner.script.code(baseline.score, *measuring(study.model))
    return Plan(study, manifest, trials, earlier)


def plan_table(
    study: Study,
    planner: Planner,
    overrides: Overrides,
    *,
    data: str | None,
    split: str | None,
    across: Sequence[str],
    rows: Sequence[str] | None,
    seeds: Sequence[int],
    folds: int | None = None,
) -> list[Plan]:
    """A plan for each value that the table goes across, and within it for each fold."""
    opened = functools.cache(functools.partial(planner.open_data, study.data, split=split))
    parts: Sequence[Part | None] = table_parts(study, across, overrides, data)
    plans, folders = [], {}
    for part, fold in itertools.product(parts or [None], folds_of(study, folds)):
        source = str(part.value(study)) if part and part.is_data else data
        own = functools.partial(opened, source)
        plans.append(
            plan(study, planner, own, overrides, rows=rows, seeds=seeds, part=part, fold=fold)
        )
        if entry := plans[-1].manifest.across:
            folders[entry.value] = plans[-1].manifest.folder(planner.workspace).name
    for each in plans:
        if each.manifest.across:
            each.manifest.across.folders = folders
    return plans


def by_part(plans: Sequence[Plan]) -> list[list[Plan]]:
    """The folds of each of a table's parts."""
    return [list(own) for _, own in itertools.groupby(plans, lambda each: each.full_key(""))]


def joined(plans: Sequence[Plan]) -> Plan:
    """All the trials of a table as one plan to describe or run, with rows by `Plan.full_key`."""
    rows: list[RowEntry] = []
    trials: dict[str, list[Job]] = {}
    for each in plans:
        rows += [r.model_copy(update={"key": each.full_key(r.key)}) for r in each.manifest.rows]
        for key, jobs in each.trials.items():
            trials.setdefault(each.full_key(key), []).extend(jobs)
    return Plan(plans[0].study, plans[0].manifest.model_copy(update={"rows": rows}), trials, {})


def _make_part(
    manifest: Manifest, part: Part, study: Study, chosen: Sequence[Variant], overrides: Overrides
) -> None:
    manifest.across = AcrossEntry(setting=part.setting, value=part.label)
    if part.is_data:
        return
    for each in chosen:
        # Its one result would pass for a result on each data set.
        if part.setting not in (name for name, _, _ in walk(each.config)):
            raise InputError(f"row {each.row.key!r} has no setting {part.setting} to go across")
    manifest.overrides = overrides.described(models_of(study)) | {part.setting: part.label}
    if manifest.baselines:
        manifest.baselines = []
        manifest.notes.append(f"Baselines are left out, since they are not told {part.setting}.")


def declare(
    study: Study, declared: Mapping[str, Variant], data: Data, overrides: Overrides
) -> Manifest:
    """A manifest that lists no trials yet."""
    paper = study.paper
    if paper and (paper.family not in ("", data.family) or paper.split not in ("", data.split)):
        paper = None
    comparable = paper is not None or study.paper is None
    rows = [
        RowEntry(
            key=key,
            label=redaction.clean_label(each.row.label) or key,
            model=each.model.name,
            config_digest=declared_digest(each.model, each.config),
            parent=each.row.parent and redaction.clean_label(each.row.parent),
            published=dict(each.row.published) if comparable else {},
            caveat=each.model.caveat(each.config),
            optional=each.row.optional,
            placeholders=shareable(each.config) if isinstance(each.model.train, Program) else None,
        )
        for key, each in declared.items()
    ]
    return Manifest(
        name=study.name,
        title=study.title or study.name,
        data=data,
        metric=study.model.metric,
        metrics=further_metrics(study),
        paper=paper,
        rows=rows,
        baselines=[BaselineEntry(key=each.key, label=each.label) for each in study.baselines],
        overrides=overrides.described(models_of(study)),
        request=overrides.request(),
        time=time.time(),
        rules=rules_of(study),
    )


def list_trials(plan: Plan, planner: Planner, reuse: Reuse) -> None:
    """Write into the plan's manifest which trials are its own, and which of them are outdated."""
    manifest, project, workspace = plan.manifest, planner.script.project, planner.workspace
    manifest.roots = [str(project.root), os.path.relpath(project.root, workspace.root.resolve())]
    manifest.script = project.name(project.script) if project.script else ""
    manifest.loaded, manifest.own_variables = planner.loaded, planner.script.own_variables
    for row in manifest.rows:
        row.trials, row.outdated, row.revision = {}, {}, None
        chosen = [(job, reuse.find(job).identity) for job in plan.trials.get(row.key, ())]
        for job, identity in chosen or _still_fitting(plan.earlier.get(row.key, []), reuse):
            row.trials[job.seed] = identity
            if job.tree:
                patches = tuple(map(project.name, job.tree.revision.patches))
                row.revision = replace(job.tree.revision, patches=patches)
            for each in (job, *job.upstream()):
                manifest.sources[each.code.digest] = each.code.sources
            record = workspace.folder(identity).record()
            if record and record.is_finished and (changes := reuse.changes(job, record)):
                row.outdated[job.seed] = in_brief(changes)


def _still_fitting(earlier: list[tuple[Job, str]], reuse: Reuse) -> list[tuple[Job, str]]:
    """A row whose settings have been edited since is another row, which has not been run."""
    found = ((job, reuse.find(job), identity) for job, identity in earlier)
    return [
        (job, finding.identity if finding.is_stored else identity)
        for job, finding, identity in found
        if finding.is_stored or finding.identity == identity or reuse.is_older(job, identity)
    ]


def _stored_rows(manifest: Manifest, planner: Planner) -> list[RowEntry]:
    stored = manifest.stored(planner.workspace)
    return stored.rows if stored else []
