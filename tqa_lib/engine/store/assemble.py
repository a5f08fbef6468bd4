"""From a manifest and the workspace's jobs to the results that a table is made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tqa_lib.base.errors import DivergedError
from tqa_lib.base.plurals import plural
from tqa_lib.engine.store.manifests import Manifest, RowEntry
from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.provenance import stored_diff
from tqa_lib.engine.store.readings import reading_of
from tqa_lib.engine.store.records import Record, StoredBaseline
from tqa_lib.engine.store.since import Since
from tqa_lib.engine.store.workspace import Folder, Workspace, load
from tqa_lib.identity.changes import in_brief
from tqa_lib.reading.rules import Rules
from tqa_lib.report.folds import pooled_folds
from tqa_lib.report.results import (
    Across,
    BaselineResults,
    Results,
    RowResults,
    Run,
    TrialCounts,
    without_secrets,
)
from tqa_lib.spec.measuring import inferred
from tqa_lib.spec.outcomes import Metric

_GUESSED = (
    "The model names no metric, so this shows {0!r}, the first that train returned, and takes"
    " higher as better. To choose, give it metrics=[Metric({0!r}, lower_is_better=...), ...]."
)


def assemble(
    workspace: Workspace,
    manifest: Manifest,
    rows: Sequence[RowEntry],
    *,
    since: Since | None = None,
    counts: TrialCounts | None = None,
    notes: Iterable[str] = (),
) -> Results:
    """`since` is for a manifest that was stored a while ago."""
    records = {
        identity: record
        for row in rows
        for identity in row.trials.values()
        if (record := workspace.folder(identity).record())
    }
    finished = [record for record in records.values() if record.is_finished]
    metric = first_metric(workspace, manifest, finished)
    rules, steps = manifest.rules, list[str]()

    def run_of(record: Record, row: RowEntry) -> Run:
        changes = row.outdated.get(record.seed) or (since and since.of_record(record, row.revision))
        run, step = stored_run(workspace, record, changes or "", metric, rules)
        steps.append(step)
        return run

    shown = tuple(_row(row, records, run_of) for row in rows)
    baselines, failures = _baselines(workspace, manifest, since, metric)
    if since:
        notes = (*notes, *since.notes(any(run.outdated for row in shown for run in row.runs)))
    if metric != manifest.metric:
        notes = (*notes, _GUESSED.format(metric.name))
    sweeps = tuple(each for each in manifest.sweeps if {*each.rows} & {row.key for row in rows})
    runs = [run for row in shown for run in row.runs]
    diffs = sorted({*(run.diff for run in runs), *(each.diff for each in sweeps)} - {""})
    results = Results(
        name=manifest.name,
        title=manifest.title,
        data=manifest.data,
        metric=metric,
        metrics=tuple(manifest.metrics),
        rows=shown,
        baselines=tuple(baselines),
        paper=manifest.paper,
        trials=counts or TrialCounts(reused=len({r.identity for row in shown for r in row.runs})),
        overrides=manifest.overrides,
        script=manifest.script,
        tuning=manifest.tuning,
        notes=(
            *rules.notes(),
            *notes,
            *manifest.notes,
            *failures,
            *_twins(rows),
            *_warnings(finished),
        ),
        step=next(iter(steps), "epoch") or "value number",
        diffs={name: stored_diff(workspace, name) for name in diffs},
        sweeps=sweeps,
    )
    return without_secrets(results)


def whole_table(manifests: Sequence[Manifest], parts: Sequence[Results]) -> Results | Across:
    """The results of a table's manifests, as one."""
    folds: dict[str, list[Results]] = defaultdict(list)
    for manifest, part in zip(manifests, parts, strict=True):
        folds[manifest.across.value if manifest.across else ""].append(part)
    whole = {value: pooled_folds(own) for value, own in folds.items()}
    return Across(across.setting, whole) if (across := manifests[0].across) else whole[""]


def first_metric(workspace: Workspace, manifest: Manifest, finished: Sequence[Record]) -> Metric:
    stored = workspace.folder(finished[0].identity).outcomes() if finished else None
    returned = stored.metrics if stored and stored.from_dict else {}
    return inferred([manifest.metric, *manifest.metrics], returned)[0]


def _baselines(
    workspace: Workspace, manifest: Manifest, since: Since | None, metric: Metric
) -> tuple[list[BaselineResults], list[str]]:
    """Those that have scores, and why the others have none."""
    found, errors = [], {entry.key: entry.error for entry in manifest.baselines if entry.error}
    for entry in manifest.baselines:
        if entry.file and (stored := load(StoredBaseline, workspace.store / entry.file)):
            changes = since.of_baseline(entry.code, stored.inputs) if since else ""
            try:
                outcomes = stored.restore(metric)
            except ValueError as error:
                errors[entry.key] = str(error)
            else:
                found.append(BaselineResults(entry.key, entry.label, outcomes, changes))
    return found, [f"The baseline {key} failed: {error}" for key, error in errors.items()]


def _row(
    row: RowEntry, records: dict[str, Record], run_of: Callable[[Record, RowEntry], Run]
) -> RowResults:
    runs, missing = [], {} if row.trials else {0: "not run"}
    diverged: list[int] = []
    for seed, identity in sorted(row.trials.items()):
        if not (record := records.get(identity)):
            missing[seed] = "not run"
        elif not record.is_finished:
            missing[seed] = record.error or record.status
            diverged += [seed] * record.diverged
        else:
            try:
                runs.append(run_of(record, row))
            except ValueError as error:
                missing[seed] = str(error)
                diverged += [seed] * isinstance(error, DivergedError)
    if row.placeholders is not None:
        config = {**row.placeholders, **(row.tuned.settings if row.tuned else {})}
        runs = [replace(run, config=config) for run in runs]
    return RowResults(
        row.key,
        row.label,
        tuple(runs),
        row.model,
        row.parent,
        row.published,
        row.caveat,
        missing,
        row.tuned,
        stop=row.stop,
        diverged=tuple(diverged),
    )


def stored_run(
    workspace: Workspace, record: Record, outdated: str, metric: Metric, rules: Rules
) -> tuple[Run, str]:
    """With what its history's steps are. Raises a ValueError if it has no score."""
    folder: Folder = workspace.folder(record.identity)
    found, result = reading_of(folder, record, rules, metric), folder.result()
    assert result
    stages = {
        identity: workspace.folder(identity).result() for identity in record.upstream.values()
    }
    run = Run(
        identity=record.identity,
        seed=record.seed,
        outcomes=found.outcomes,
        run_id=next(iter(Links(folder.path).run_ids()), None),
        config=record.config | {name: Path(record.config[name]).name for name in record.files},
        code=record.code,
        commit=record.commit,
        hardware=result.hardware,
        seconds=result.seconds,
        stage_seconds={identity: stage.seconds for identity, stage in stages.items() if stage},
        history=found.history,
        outdated=outdated,
        files=record.files_read,
        command=tuple(record.command),
        directory=record.directory,
        diff=record.diff,
        packages=record.packages,
        threads=result.threads,
        device=result.device,
        in_order=found.in_order,
    )
    return run, found.step


def _twins(rows: Iterable[RowEntry]) -> list[str]:
    """Overrides can make two rows one, and then their equal scores are no finding."""
    groups = defaultdict(list)
    for row in rows:
        if row.trials:
            groups[row.trials[min(row.trials)]].append(row)
    alike = {False: "have the same config", True: "differ in nothing that their trials read"}
    return [
        f"Rows {' and '.join(row.key for row in same)}"
        f" {alike[len({row.revision for row in same}) > 1]}, so they show the same runs."
        for same in groups.values()
        if len(same) > 1
    ]


def _warnings(records: Iterable[Record]) -> Iterator[str]:
    names = defaultdict(list)
    for record in records:
        for warning in record.warnings:
            names[warning].append(record.name)
    for warning, affected in names.items():
        yield f"{plural(len(affected), 'run')} ({in_brief(affected)}): {warning}."
