"""Which jobs the stored studies and searches use, or still wait for."""

from collections.abc import Mapping
from dataclasses import dataclass

from tqa_lib.base.errors import InputError
from tqa_lib.engine.store.manifests import Manifest
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.searches import search_job, stored_searches
from tqa_lib.engine.store.unlisted import listed
from tqa_lib.engine.store.workspace import Workspace, load


@dataclass(frozen=True)
class Needs:
    used: set[str]
    """The jobs whose weights must stay."""
    awaited: set[str]
    """Those that a study or search would go on with."""


def needs(workspace: Workspace, records: Mapping[str, Record]) -> Needs:
    """Read `records` first: a trial is listed before it has one.

    A trial that has not started names no stages, so any that may be its own is kept.
    """
    used: set[str] = set()
    awaited: set[str] = set()
    stages = [record for record in records.values() if record.stage]
    for manifest in listed(workspace, _manifests(workspace)):
        due = set()
        for row in manifest.rows:
            for seed, identity in row.trials.items():
                used.add(identity)
                if identity not in records or not records[identity].is_finished:
                    awaited.add(identity)
                    due.add((row.model, seed, manifest.data.fingerprint, manifest.data.split))
        awaited |= {
            each.identity
            for each in (stages if due else ())
            if (each.model, each.seed, each.data.fingerprint, each.data.split) in due
            and each.code in manifest.sources
        }
    for search in stored_searches(workspace):
        used.update(search.identities())
        if own := search.open_jobs():
            awaited |= {i for i, r in records.items() if search_job(r.study, r.name) in own}
            awaited |= {each.identity for each in stages if each.seed == 0}
    used |= awaited
    trials = [records[identity] for identity in used if identity in records]
    return Needs(used.union(*(trial.upstream.values() for trial in trials)), awaited)


def _manifests(workspace: Workspace) -> list[Manifest]:
    found = []
    for path in workspace.store.glob("studies/*/*/study.json"):
        if not (manifest := load(Manifest, path)):
            raise InputError(
                f"{path} is damaged, so there is no telling which weights its table needs."
                " Run that study again, or delete the file."
            )
        found.append(manifest)
    return found
