"""From a manifest and the workspace's jobs to the results that a table is made from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from tqa_lib.engine.plan.declaration import Manifest, RowEntry
from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.records import Record, StoredOutcomes
from tqa_lib.engine.store.workspace import Folder, Workspace, load
from tqa_lib.report.results import BaselineResults, Results, RowResults, Run, TrialCounts


def assemble(
    workspace: Workspace,
    manifest: Manifest,
    trials: Mapping[str, Mapping[int, str | None]],
    *,
    counts: TrialCounts | None = None,
    notes: Iterable[str] = (),
) -> Results:
    """`trials` gives, for each row to show, the identity of each seed's trial, if it has one."""
    shown = [row for row in manifest.rows if row.key in trials]
    rows = tuple(_row(workspace, row, trials[row.key]) for row in shown)
    baselines = [
        BaselineResults(entry.key, entry.label, stored.restore())
        for entry in manifest.baselines
        if (stored := load(StoredOutcomes, workspace.store / entry.file))
    ]
    return Results(
        name=manifest.name,
        title=manifest.title,
        data=manifest.data,
        metric=manifest.metric,
        rows=rows,
        baselines=tuple(baselines),
        paper=manifest.paper,
        trials=counts or TrialCounts(reused=len({r.identity for row in rows for r in row.runs})),
        overrides=manifest.overrides,
        notes=(*notes, *_twins(shown)),
    )


def _row(workspace: Workspace, row: RowEntry, trials: Mapping[int, str | None]) -> RowResults:
    runs, missing = [], {}
    for seed, identity in sorted(trials.items()):
        folder = workspace.folder(identity) if identity else None
        if not folder or not (record := folder.record()):
            missing[seed] = "not run"
        elif run := _run(workspace, folder, record):
            runs.append(run)
        else:
            missing[seed] = record.error or record.status.replace(
                "finished", "its result is damaged"
            )
    return RowResults(
        row.key, row.label, tuple(runs), row.model, row.parent, row.published, row.caveat, missing
    )


def _run(workspace: Workspace, folder: Folder, record: Record) -> Run | None:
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
    )


def _twins(rows: Iterable[RowEntry]) -> list[str]:
    """Overrides can make two rows one, and then their equal scores are no finding."""
    keys = defaultdict(list)
    for row in rows:
        keys[row.setup].append(row.key)
    return [
        f"Rows {' and '.join(same)} have the same config, so they show the same runs."
        for same in keys.values()
        if len(same) > 1
    ]
