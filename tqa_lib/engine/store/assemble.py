"""From a manifest and the workspace's jobs to the results that a table is made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tqa_lib.base.plurals import plural
from tqa_lib.engine.store.freshness import Freshness
from tqa_lib.engine.store.manifests import Manifest, RowEntry
from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.provenance import other_versions
from tqa_lib.engine.store.records import Record, StoredBaseline
from tqa_lib.engine.store.workspace import Folder, Workspace, load
from tqa_lib.identity.changes import in_brief
from tqa_lib.report.results import BaselineResults, Results, RowResults, Run, TrialCounts


def assemble(
    workspace: Workspace,
    manifest: Manifest,
    rows: Sequence[RowEntry],
    *,
    freshness: Freshness | None = None,
    counts: TrialCounts | None = None,
    notes: Iterable[str] = (),
) -> Results:
    """`freshness` is for a manifest that was stored a while ago."""
    records = {
        identity: record
        for row in rows
        for identity in row.trials.values()
        if (record := workspace.folder(identity).record())
    }
    outdated = freshness.of_record if freshness else lambda _: ""
    shown = tuple(_row(workspace, row, records, outdated) for row in rows)
    baselines = [
        BaselineResults(
            entry.key,
            entry.label,
            stored.restore(),
            freshness.of(entry.code, stored.inputs) if freshness else "",
        )
        for entry in manifest.baselines
        if entry.file and (stored := load(StoredBaseline, workspace.store / entry.file))
    ]
    failures = [f"The baseline {b.key} failed: {b.error}" for b in manifest.baselines if b.error]
    finished = [record for record in records.values() if record.is_finished]
    return Results(
        name=manifest.name,
        title=manifest.title,
        data=manifest.data,
        metric=manifest.metric,
        rows=shown,
        baselines=tuple(baselines),
        paper=manifest.paper,
        trials=counts or TrialCounts(reused=len({r.identity for row in shown for r in row.runs})),
        overrides=manifest.overrides,
        notes=(*notes, *failures, *_twins(rows), *_warnings(finished)),
    )


def _row(
    workspace: Workspace,
    row: RowEntry,
    records: dict[str, Record],
    outdated: Callable[[Record], str],
) -> RowResults:
    runs, missing = [], {} if row.trials else {0: "not run"}
    for seed, identity in sorted(row.trials.items()):
        if not (record := records.get(identity)):
            missing[seed] = "not run"
        elif not record.is_finished:
            missing[seed] = record.error or record.status
        elif run := _run(workspace, record, row.outdated.get(seed) or outdated(record)):
            runs.append(run)
        else:
            missing[seed] = "its result is damaged"
    return RowResults(
        row.key, row.label, tuple(runs), row.model, row.parent, row.published, row.caveat, missing
    )


def _run(workspace: Workspace, record: Record, outdated: str) -> Run | None:
    folder: Folder = workspace.folder(record.identity)
    result, stored = folder.result(), folder.outcomes()
    if not result or not stored:
        return None
    stages = {
        identity: workspace.folder(identity).result() for identity in record.upstream.values()
    }
    return Run(
        identity=record.identity,
        seed=record.seed,
        outcomes=stored.restore(),
        run_id=next(iter(Links(folder.path).run_ids()), None),
        config=record.config | {name: Path(record.config[name]).name for name in record.files},
        code=record.code,
        commit=record.commit,
        hardware=result.hardware,
        seconds=result.seconds,
        stage_seconds={identity: stage.seconds for identity, stage in stages.items() if stage},
        history=tuple({**epoch.metrics, "epoch": epoch.number} for epoch in result.history),
        outdated=outdated,
        files=record.files_read,
    )


def _twins(rows: Iterable[RowEntry]) -> list[str]:
    """Overrides can make two rows one, and then their equal scores are no finding."""
    keys = defaultdict(list)
    for row in rows:
        if row.trials:
            keys[row.trials[min(row.trials)]].append(row.key)
    return [
        f"Rows {' and '.join(same)} have the same config, so they show the same runs."
        for same in keys.values()
        if len(same) > 1
    ]


def _warnings(records: Iterable[Record]) -> Iterator[str]:
    names = defaultdict(list)
    for record in records:
        versions = ", ".join(other_versions(record.packages))
        for warning in (*record.warnings, *[f"trained with {versions}"] * bool(versions)):
            names[warning].append(record.name)
    for warning, affected in names.items():
        yield f"{plural(len(affected), 'run')} ({in_brief(affected)}): {warning}."
