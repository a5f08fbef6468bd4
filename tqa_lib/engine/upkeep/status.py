"""How far every study and search in a workspace has got."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tqa_lib.engine.store.manifests import Manifest, stored_manifests
from tqa_lib.engine.store.searches import (
    StoredSearch,
    current_searches,
    search_job,
    stored_searches,
)
from tqa_lib.engine.store.unlisted import listed
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.upkeep.jobs import briefs
from tqa_lib.engine.upkeep.time_left import TimeLeft


@dataclass
class Progress:
    """The counts are of trials. Rows that share a trial count it once."""

    name: str
    kind: str
    finished: int
    failed: int
    running: int
    waiting: int
    seconds_left: float | None
    pruned: int = 0
    running_stages: int = 0
    data: str = ""
    overrides: dict[str, Any] = field(default_factory=dict)
    confirmation: "Progress | None" = None
    """Of a search: the study that measures its best config again."""


def status(workspace: Workspace) -> list[Progress]:
    """Each study as it was last run, and on other data or overrides too while those run."""
    manifests, searches = stored_manifests(workspace), stored_searches(workspace)
    reader = _Reader(workspace)
    latest: dict[str, Progress] = {}
    others = []
    for manifest in _tables(listed(workspace, manifests), workspace):
        if manifest.name not in latest:
            latest[manifest.name] = reader.of_study(manifest)
        elif any(i in reader.running for row in manifest.rows for i in row.trials.values()):
            others.append(reader.of_study(manifest))
    for name, search in current_searches(searches).items():
        progress = reader.of_search(search)
        if not search.is_running():  # or it would be that of an earlier best
            progress.confirmation = latest.get(name)
        latest[name] = progress
    for job in reader.running.values():
        if job.stage and (owner := latest.get(job.study)):
            (owner.confirmation or owner).running_stages += 1
    return sorted([*latest.values(), *others], key=lambda progress: progress.name)


def _tables(manifests: list[Manifest], workspace: Workspace) -> Iterator[Manifest]:
    """Each table once. One that goes across a setting has the rows of all its parts."""
    stored = {manifest.folder(workspace).name: manifest for manifest in manifests}
    for name in list(stored):
        if not (first := stored.get(name)):
            continue
        if not first.across:
            yield first
            continue
        folders = first.across.folders
        parts = [stored.pop(each) for each in folders.values() if each in stored] or [first]
        names = ", ".join(dict.fromkeys(part.data.name for part in parts))
        yield first.model_copy(
            update={
                "rows": [row for part in parts for row in part.rows],
                "data": replace(first.data, name=names),
                "overrides": first.overrides | {first.across.setting: ",".join(folders)},
            }
        )


class _Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._jobs = briefs(workspace)
        self._time_left = TimeLeft(workspace, self._jobs)
        self.running = {i: job for i, job in self._jobs.items() if job.status == "running"}

    def of_study(self, manifest: Manifest) -> Progress:
        trials = {identity for row in manifest.rows for identity in row.trials.values()}
        states = Counter(job.status for job in map(self._jobs.get, trials) if job)
        begun = states["finished"], states["failed"], states["running"]
        return Progress(
            manifest.name,
            "study",
            *begun,
            waiting=len(trials) - sum(begun),
            seconds_left=self._time_left.of_study(manifest),
            data=f"{manifest.data.name} ({manifest.data.split})",
            overrides=manifest.overrides,
        )

    def of_search(self, search: StoredSearch) -> Progress:
        retried = {trial.attributes.get("retry_of") for trial in search.trials}
        states = Counter(t.state for n, t in enumerate(search.trials) if n not in retried)
        own = search.open_jobs() if search.is_running() else set()
        running = [
            identity
            for identity, job in self.running.items()
            if not job.stage and search_job(job.study, job.name) in own
        ]
        to_ask = max(search.budget() - states.total(), 0)
        waiting = max(states["open"] - len(running), 0) + to_ask
        return Progress(
            search.name,
            "search",
            states["finished"],
            states["failed"],
            len(running),
            waiting,
            self._time_left.of_search(search.identities(), running, waiting),
            states["pruned"],
        )
