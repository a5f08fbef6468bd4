"""Finding tables, trained models and searches in a workspace, without training anything."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqa_lib.base.errors import InputError, unknown
from tqa_lib.engine.plan.declaration import Manifest, stored_manifests
from tqa_lib.engine.plan.settings.configs import changed
from tqa_lib.engine.store.assemble import assemble
from tqa_lib.engine.store.mlflow_links import Links
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.workspace import Folder, Workspace, file_name
from tqa_lib.identity.sources import origins_digest
from tqa_lib.report.results import Results
from tqa_lib.spec.data import Data
from tqa_lib.spec.model import Model, Trained


@dataclass(frozen=True)
class StoredRun:
    model: Model
    config: Any
    trained: Trained
    data: Data
    """What it was trained and scored on."""
    name: str
    run_id: str | None
    stale: bool = False
    """The code that trained it has since changed or moved."""


def study_names(workspace: Path) -> list[str]:
    """The studies that have been run in a workspace, the latest first."""
    return list(dict.fromkeys(each.name for each in stored_manifests(Workspace(workspace))))


def find_results(
    name: str, workspace: Path, *, data: str | None = None, split: str | None = None
) -> Results:
    """A study's results as it was last run, or last run on the given data and split."""
    opened = Workspace(workspace)
    return gather(opened, find_manifests(opened, name, data, split)[0])


def find_manifests(
    workspace: Workspace, name: str, data: str | None, split: str | None
) -> list[Manifest]:
    """At least one manifest of a study on the given data and split, the latest first."""
    if not (manifests := stored_manifests(workspace, name)):
        if names := study_names(workspace.root):
            raise unknown("study", name, names)
        raise InputError(f"no study has been run in the workspace {workspace.root}")
    on_split = [each for each in manifests if split in (None, each.data.split)]
    if fitting := [each for each in on_split if data is None or _names(data, each.data)]:
        return fitting
    tried = dict.fromkeys(f"{each.data.name} ({each.data.split})" for each in manifests)
    raise InputError(f"{name} has not been run on that data, only on: {', '.join(tried)}")


def gather(
    workspace: Workspace,
    manifest: Manifest,
    rows: Sequence[str] | None = None,
    seeds: int | None = None,
) -> Results:
    """The stored trials of a manifest's rows, from one version of each model's code."""
    setups = {row.setup for row in manifest.rows if rows is None or row.key in rows}
    data = manifest.data.fingerprint, manifest.data.split
    by_model = defaultdict(list)
    for _, record in workspace.records():
        wanted = record.setup in setups and (seeds is None or record.seed < seeds)
        if wanted and not record.stage and (record.data.fingerprint, record.data.split) == data:
            by_model[record.model].append(record)

    identities: dict[str, dict[int, str | None]] = defaultdict(dict)
    notes: list[str] = []
    for model, records in by_model.items():
        for record in _one_version(records, _current_code(manifest, model), notes):
            identities[record.setup][record.seed] = record.identity
    trials = {
        row.key: identities.get(row.setup) or {0: None}
        for row in manifest.rows
        if (row.key in rows if rows else not row.optional or row.setup in identities)
    }
    return assemble(workspace, manifest, trials, notes=notes)


def find_run(reference: str, workspace: Path, models: Mapping[str, Model]) -> StoredRun:
    """A finished trial by its MLflow run id, or the first seed of `ROW` or `STUDY:ROW`."""
    opened = Workspace(workspace)
    folder = _by_run_id(opened, reference.strip().lower()) or _by_row(opened, reference.strip())
    record = folder.record()
    if not record or record.stage or not folder.result():
        raise InputError(f"{reference} is not a finished trial")
    if record.model not in models:
        raise InputError(f"{reference} is a run of {record.model}: name its script with --script")
    stages = {name: opened.folder(identity) for name, identity in record.upstream.items()}
    for part in (folder, *stages.values()):
        if not part.is_whole():
            raise InputError(
                f"the files in {part.path} are damaged. Delete that folder and {folder.path.name}"
                " beside it, and run the sweep again."
            )
    model = models[record.model]
    try:
        config = changed(model.config, record.config)
    except InputError as error:
        raise InputError(
            f"the settings of {reference} no longer fit {model.name}, so train it again: {error}"
        ) from error
    declaring = (each for each in stored_manifests(opened) if model.name in each.origins)
    return StoredRun(
        model,
        config,
        Trained(folder.output, {name: stage.output for name, stage in stages.items()}),
        record.data,
        record.name,
        next(iter(Links(folder.path).run_ids()), None),
        stale=all(_current_code(each, model.name) != record.code for each in declaring),
    )


def find_search(name: str, workspace: Path) -> dict[str, Any]:
    """The summary of the search of this name that was run last."""
    paths = Workspace(workspace).store.glob(f"searches/{file_name(name)}/*/search.json")
    if not (latest := max(paths, key=lambda path: path.stat().st_mtime, default=None)):
        raise InputError(f"no search named {name!r} has been run in the workspace {workspace}")
    return dict(json.loads(latest.read_bytes()))


def _names(given: str, data: Data) -> bool:
    """Whether `--data` stands for some stored data, by its place or its name."""
    official = data.family.lower() if data.extent == "official" else None
    place = Path(given).expanduser().resolve()
    return given.lower() in (data.name.lower(), official) or bool(
        data.path and data.path.resolve() == place
    )


def _current_code(manifest: Manifest, model: str) -> str | None:
    try:
        return origins_digest(manifest.origins[model])
    except (OSError, SyntaxError):
        return None


def _one_version(records: list[Record], current: str | None, notes: list[str]) -> list[Record]:
    """The records of the current code if any has finished, else of the code that ran last."""
    chosen = max(records, key=lambda r: (r.status == "finished", r.code == current, r.started))
    kept = [r for r in records if r.code == chosen.code and r.precision in ("", chosen.precision)]
    if chosen.code != current:
        commit = f" (commit {chosen.commit[:10]})" if chosen.commit else ""
        notes.append(
            f"These runs of {chosen.model} come from older code{commit}, which has since changed"
            " or moved. Run the sweep again to bring them up to date."
        )
    shown = {(record.setup, record.seed) for record in kept}
    if others := {(r.setup, r.seed) for r in records if r.status == "finished"} - shown:
        notes.append(
            f"Left out: {len(others)} runs of {chosen.model} from other code or precision."
        )
    return kept


def _by_run_id(workspace: Workspace, run_id: str) -> Folder | None:
    for folder, _ in workspace.records():
        if run_id == folder.identity or run_id in Links(folder.path).run_ids():
            return folder
    return None


def _by_row(workspace: Workspace, reference: str) -> Folder:
    latest = {each.name: each for each in reversed(stored_manifests(workspace))}
    rows = {f"{name}:{row.key}": (each, row) for name, each in latest.items() for row in each.rows}
    found = {}
    for name, (manifest, row) in rows.items():
        if reference.lower() in (name.lower(), row.key.lower()):
            found[name] = gather(workspace, manifest, [row.key]).rows[0].runs
    if not found:
        raise unknown("run id or row", reference, rows)
    identities = {runs[0].identity for runs in found.values() if runs}
    if len(identities) > 1:
        raise InputError(f"{reference} is a row of several studies: {', '.join(found)}")
    if not identities:
        raise InputError(f"{reference} has no finished run")
    return workspace.folder(identities.pop())
