"""Adding another workspace's results to this one. The other is only read.

Whatever refers to something is written after it, so a merge that is cut short leaves a sound
workspace, and the next one finishes it.
"""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.base.plurals import plural
from tqa_lib.base.redaction import clean_settings
from tqa_lib.engine.plan.reuse import identities
from tqa_lib.engine.store.briefs import require_store
from tqa_lib.engine.store.history import covers, history, put
from tqa_lib.engine.store.imports import copy_imported
from tqa_lib.engine.store.locks import upkeep_lock
from tqa_lib.engine.store.manifests import (
    BaselineEntry,
    Manifest,
    StoredTable,
    stored_manifests,
    stored_tables,
)
from tqa_lib.engine.store.queries import gather_table, study_names
from tqa_lib.engine.store.records import StoredBaseline
from tqa_lib.engine.store.searches import stored_searches
from tqa_lib.engine.store.workspace import Workspace, load, save
from tqa_lib.engine.store.written import Ledger
from tqa_lib.engine.tracking.study_run import StudyRun
from tqa_lib.engine.upkeep.incoming_jobs import IncomingJobs, copy_inputs, copy_missing
from tqa_lib.engine.upkeep.incoming_searches import bring_search
from tqa_lib.engine.upkeep.status import joined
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
        incoming = stored_tables(other)
        readings = Readings(workspace)
        stored = _pinned(workspace)
        finished = Counter({(m.key, m.number): _finished(m, workspace) for m in stored})
        tables = [Table(workspace, each, readings) for each in stored]
        jobs = IncomingJobs(workspace, other, tables, readings)
        # What the other's trials made is not theirs to set aside here.
        theirs = (each for own in Ledger(other.store).writes.values() for each in own)
        Ledger(workspace.store).add(each._replace(is_new=False) for each in theirs)
        jobs.bring_all()
        merged = Merged(jobs.counts)
        for table in incoming:
            for part in table.parts:
                if part.imported:
                    copy_imported(part, workspace, other)
                for sweep in part.sweeps:
                    copy_missing(workspace, other, f"code/{sweep.diff}.diff")
                for entry in part.baselines:
                    entry.file = entry.file and _baseline(entry, part, workspace, other, readings)
                for row in part.rows:
                    row.trials = {seed: jobs.place(each) for seed, each in row.trials.items()}
            with history(workspace, table.name) as own:
                met = {manifest.key for manifest in merged.manifests}
                fresh = [part for part in table.parts if part.key not in met]
                remarks = list(_complete(own, fresh, workspace, readings, finished))
                remarks += _add(table, own, workspace) or ["already here"] * (not remarks)
            merged.remarks.append(f"{_title(table)}: {'. '.join(remarks)}.")
            merged.manifests += filter(None, (part.stored(workspace) for part in fresh))
        for search in stored_searches(other):
            folder, remark = bring_search(search, workspace, jobs.place)
            title = f"{search.name} {search.row}".rstrip()
            merged.remarks.append(f"The search {title}: {remark}.")
            merged.searches += filter(None, [folder])
    return merged


def study_runs(merged: Merged, workspace: Workspace) -> Iterator[StudyRun]:
    """The MLflow runs of the merged tables and searches."""
    from tqa_lib.engine.search.run import search_run  # Optuna is slow to import
    from tqa_lib.engine.tracking.table_run import table_run

    firsts = (first for each in merged.manifests for first in each.parts(workspace)[:1])
    for manifest in {each.folder(workspace): each for each in firsts}.values():
        if (results := gather_table(workspace, manifest)).runs:
            yield table_run(manifest, results, workspace)
    for folder in merged.searches:
        if (summary := folder / "search.json").exists():
            yield search_run(folder, json.loads(summary.read_bytes()))


def _pinned(workspace: Workspace) -> list[Manifest]:
    """A table of format 1 shows whatever fits its settings, so it is made to list its own first."""
    for name in study_names(workspace.root):
        with history(workspace, name):
            pass
    return stored_manifests(workspace)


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


def _add(table: StoredTable, own: list[StoredTable], workspace: Workspace) -> list[str]:
    """Store it unless a table here has all its results. The one last run here stays the latest."""
    if covering := [each for each in own if covers(each, table, workspace)]:
        if not table.given_up and all(each.given_up for each in covering):  # its files are back
            covering[0].given_up = False
            save(covering[0], covering[0].file(workspace))
        return []
    latest = next((each for each in own if each.overlaps(table)), None)
    covered = [each for each in own if each is not latest and covers(table, each, workspace)]
    oldest = [math.nextafter(each.time, 0) for each in own]
    time = max((each.time for each in covered), default=min([table.time, *oldest]))
    for part in table.parts:
        part.time = time
    put(workspace, table, covered)
    return [f"{'The other table is kept' if latest else 'added'} as {table.reference}"]


def _complete(
    own: list[StoredTable],
    incoming: list[Manifest],
    workspace: Workspace,
    readings: Readings,
    finished: Counter[tuple[str, int]],
) -> Iterator[str]:
    """Fill the gaps of the latest tables here. `finished` has their runs before the merge."""
    gained, left_out = [], 0
    for theirs in incoming:
        same = ((table, part) for table in own for part in table.parts if part.key == theirs.key)
        for table, manifest in itertools.islice(same, 1):
            before = manifest.model_copy(deep=True)
            left_out += Table(workspace, manifest, readings).complete(theirs)
            if manifest != before:
                save(table, table.file(workspace))
            gained.append(_finished(manifest, workspace) - finished[manifest.key, table.number])
    if not gained:
        return
    total = sum(gained)
    remark = f"its table gains {plural(total, 'run')}" if total else "its table is unchanged"
    if left_out:
        remark += (
            f", and leaves out {plural(left_out, 'run')} that may be of other code, settings"
            " or inputs. Running the study reuses those that fit"
        )
    yield remark


def _finished(manifest: Manifest, workspace: Workspace) -> int:
    trials = (identity for row in manifest.rows for identity in row.trials.values())
    records = (workspace.folder(identity).record() for identity in trials)
    return sum(record.is_finished for record in records if record)


def _title(table: StoredTable) -> str:
    manifest = joined(table.parts)
    overrides = clean_settings(manifest.overrides)
    changes = ", ".join(f"{name}={value}" for name, value in overrides.items())
    where = f"{manifest.name} on {manifest.data_name}"
    return f"{where} with {changes}" if changes else where
