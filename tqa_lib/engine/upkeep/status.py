"""How far every study and search in a workspace has got."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from tqa_lib.base.redaction import clean_settings
from tqa_lib.engine.store.briefs import briefs
from tqa_lib.engine.store.manifests import Manifest, stored_tables
from tqa_lib.engine.store.searches import (
    StoredSearch,
    current_searches,
    search_job,
    stored_searches,
)
from tqa_lib.engine.store.workspace import Workspace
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
    """Each study as it was last run, and its earlier sweeps too while those run."""
    tables, searches = stored_tables(workspace), stored_searches(workspace)
    reader = _Reader(workspace)
    latest: dict[str, Progress] = {}
    others = []
    unshown: dict[str, set[str]] = defaultdict(lambda: set(reader.running))
    for table in tables:
        if table.name not in latest:
            latest[table.name] = reader.of_study(table.parts)
        elif unshown[table.name] & table.identities():
            others.append(reader.of_study(table.parts))
        unshown[table.name] -= table.identities()
    for name, own in current_searches(searches).items():
        progress = reader.of_searches(own)
        if not any(search.is_running() for search in own):  # or it would be that of an earlier best
            progress.confirmation = latest.get(name)
        latest[name] = progress
    for job in reader.running.values():
        if job.stage and (owner := latest.get(job.study)):
            (owner.confirmation or owner).running_stages += 1
    return sorted([*latest.values(), *others], key=lambda progress: progress.name)


def joined(parts: list[Manifest]) -> Manifest:
    """A table as one manifest, with the rows of all its parts and folds."""
    if not (first := parts[0]).across and not first.data.folds:
        return first
    names = ", ".join(dict.fromkeys(part.data.name for part in parts))
    across = {first.across.setting: ",".join(first.across.folders)} if first.across else {}
    return first.model_copy(
        update={
            "rows": [row for part in parts for row in part.rows],
            "imported_counts": tuple(
                map(sum, zip(*(p.imported_counts for p in parts), strict=True))
            ),
            "data": replace(first.data, name=names),
            "overrides": clean_settings(first.overrides) | across,
        }
    )


class _Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._jobs = briefs(workspace)
        self._time_left = TimeLeft(workspace, self._jobs)
        self.running = {i: job for i, job in self._jobs.items() if job.status == "running"}

    def of_study(self, parts: list[Manifest]) -> Progress:
        manifest = joined(parts)
        trials = {identity for row in manifest.rows for identity in row.trials.values()}
        states = Counter(job.status for job in map(self._jobs.get, trials) if job)
        begun = states["finished"], states["failed"], states["running"]
        return Progress(
            manifest.name,
            "imported" if manifest.imported else "study",
            *((*manifest.imported_counts, 0) if manifest.imported else begun),
            waiting=len(trials) - sum(begun),
            seconds_left=self._time_left.of_study(parts),
            data=manifest.data_name,
            overrides=clean_settings(manifest.overrides),
        )

    def of_searches(self, searches: list[StoredSearch]) -> Progress:
        """One search, or those of a tuned table's rows. Each seed of a config is a trial."""
        states: Counter[str] = Counter()
        for search in searches:
            retried = {trial.user_attrs.get("retry_of") for trial in search.trials}
            asked = [t.state.name for t in search.trials if t.number not in retried]
            states.update(
                [*asked, *["unasked"] * (search.budget() - len(asked))] * len(search.seeds)
            )
        own = {job for search in searches if search.is_running() for job in search.open_jobs()}
        running = [
            identity
            for identity, job in self.running.items()
            if not job.stage and search_job(job.study, job.name) in own
        ]
        waiting = max(states["RUNNING"] + states["WAITING"] - len(running), 0) + states["unasked"]
        ended = [identity for search in searches for identity in search.identities()]
        return Progress(
            searches[0].name,
            "search",
            states["COMPLETE"],
            states["FAIL"],
            len(running),
            waiting,
            self._time_left.of_search(ended, running, waiting),
            states["PRUNED"],
        )
