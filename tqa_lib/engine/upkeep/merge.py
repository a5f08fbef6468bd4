"""Adding another workspace's results to this one. The other is only read.

Whatever refers to something is written after it, so a merge that is cut short leaves a sound
workspace, and the next one finishes it.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.base.plurals import plural
from tqa_lib.engine.plan.reuse import identities
from tqa_lib.engine.store.locks import upkeep_lock
from tqa_lib.engine.store.manifests import BaselineEntry, Manifest, stored_manifests
from tqa_lib.engine.store.queries import gather_table
from tqa_lib.engine.store.records import StoredBaseline
from tqa_lib.engine.store.searches import stored_searches
from tqa_lib.engine.store.unlisted import listed
from tqa_lib.engine.store.workspace import Workspace, load, save
from tqa_lib.engine.tracking.study_run import StudyRun
from tqa_lib.engine.upkeep.incoming_jobs import IncomingJobs, copy_inputs
from tqa_lib.engine.upkeep.incoming_searches import bring_search
from tqa_lib.engine.upkeep.jobs import require_store
from tqa_lib.engine.upkeep.tables import Readings, Table


@dataclass
class Merged:
    counts: Counter[str]
    """As `IncomingJobs.counts`."""
    remarks: list[str] = field(default_factory=list)
    """What became of each study and search."""
    manifests: list[Manifest] = field(default_factory=list)
    searches: list[Path] = field(default_factory=list)


def merge(workspace: Workspace, other: Workspace) -> Merged:
    """Bring in the other's jobs, tables and searches. MLflow is left to the caller."""
    require_store(other)
    if workspace.store.exists() and workspace.store.samefile(other.store):
        raise InputError(f"{other.root} is this workspace. --workspace names the one to add to.")
    workspace.create()
    with upkeep_lock(workspace):
        incoming = listed(other, stored_manifests(other))
        readings = Readings(workspace)
        stored = _pinned(workspace)
        finished = Counter({each.folder(workspace): _finished(each, workspace) for each in stored})
        tables = [Table(workspace, each, readings) for each in stored]
        jobs = IncomingJobs(workspace, other, tables, readings)
        _add_written(workspace, other)
        jobs.bring_all()
        merged = Merged(jobs.counts)
        for manifest in incoming:
            for entry in manifest.baselines:
                entry.file = entry.file and _baseline(entry, manifest, workspace, other, readings)
            own = manifest.stored(workspace)
            for row in manifest.rows:
                row.trials = {seed: jobs.place(identity) for seed, identity in row.trials.items()}
            if own:
                before = finished[own.folder(workspace)]
                remark = _complete(Table(workspace, own, readings), manifest, workspace, before)
            else:
                remark = _add(manifest, workspace)
            merged.remarks.append(f"{_title(manifest)}: {remark}.")
            merged.manifests.append(own or manifest)
        for search in stored_searches(other):
            folder, remark = bring_search(search, workspace, jobs.place)
            merged.remarks.append(f"The search {search.name}: {remark}.")
            merged.searches += filter(None, [folder])
    return merged


def study_runs(merged: Merged, workspace: Workspace) -> Iterator[StudyRun]:
    """The MLflow runs of the merged tables and searches."""
    from tqa_lib.engine.search.run import search_run  # Optuna is slow to import
    from tqa_lib.engine.sweep import table_run

    firsts = (first for each in merged.manifests for first in each.parts(workspace)[:1])
    for manifest in {each.folder(workspace): each for each in firsts}.values():
        if (results := gather_table(workspace, manifest)).runs:
            yield table_run(manifest, results, workspace)
    for folder in merged.searches:
        if (summary := folder / "search.json").exists():
            yield search_run(folder, json.loads(summary.read_bytes()))


def _pinned(workspace: Workspace) -> list[Manifest]:
    """A table of format 1 shows whatever fits its settings, so it is made to list its own first."""
    stored = stored_manifests(workspace)
    pinned = listed(workspace, stored)
    for before, after in zip(stored, pinned, strict=True):
        if before.format != after.format:
            after.save(workspace)
    return pinned


def _add_written(workspace: Workspace, other: Workspace) -> None:
    known = workspace.written()
    for name, contents in other.written().items():
        for content in sorted(contents - known.get(name, set())):
            workspace.add_written({name: content})


def _baseline(
    entry: BaselineEntry,
    manifest: Manifest,
    workspace: Workspace,
    other: Workspace,
    readings: Readings,
) -> str:
    """Where the other's scores of a baseline are here, after copying them if need be."""
    if not (theirs := load(StoredBaseline, other.store / entry.file)):
        return ""
    copy_inputs(workspace, other, theirs.inputs)
    data = manifest.data
    for identity in identities(entry.key, entry.code, data.fingerprint, data.split):
        file = f"baselines/{identity}.json"
        if not (own := load(StoredBaseline, workspace.store / file)):
            save(theirs, workspace.store / file)
            break
        scores = {each.model_dump_json(exclude={"inputs"}) for each in (own, theirs)}
        if len(scores) == 1 and readings.content(own.inputs) == readings.content(theirs.inputs):
            break
    return file


def _add(manifest: Manifest, workspace: Workspace) -> str:
    """`tqa table` goes on showing the table that was last run here."""
    times = [math.nextafter(each.time, 0) for each in stored_manifests(workspace, manifest.name)]
    manifest.time = min([manifest.time, *times])
    manifest.save(workspace)
    return "added"


def _complete(table: Table, incoming: Manifest, workspace: Workspace, finished: int) -> str:
    """`finished` is how many runs the table had before the merge."""
    manifest = table.manifest
    before = manifest.model_copy(deep=True)
    left_out = table.complete(incoming)
    if manifest != before:
        manifest.save(workspace)
    gained = _finished(manifest, workspace) - finished
    remark = f"its table gains {plural(gained, 'run')}" if gained else "its table is unchanged"
    if not left_out:
        return remark
    return (
        f"{remark}, and leaves out {plural(left_out, 'run')} that may be of other code, settings"
        " or inputs. Running the study reuses those that fit"
    )


def _finished(manifest: Manifest, workspace: Workspace) -> int:
    trials = (identity for row in manifest.rows for identity in row.trials.values())
    records = (workspace.folder(identity).record() for identity in trials)
    return sum(record.is_finished for record in records if record)


def _title(manifest: Manifest) -> str:
    changes = ", ".join(f"{name}={value}" for name, value in manifest.overrides.items())
    where = f"{manifest.name} on {manifest.data.name} ({manifest.data.split})"
    return f"{where} with {changes}" if changes else where
