"""The stored tables, each with what tells it from the others of its study."""

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tqa_lib.base.redaction import clean_label, clean_settings
from tqa_lib.engine.store.briefs import briefs
from tqa_lib.engine.store.manifests import stored_tables, tuned_name
from tqa_lib.engine.store.queries import find_tables
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.engine.upkeep.artifacts import files_under, own_places
from tqa_lib.engine.upkeep.status import joined


@dataclass(frozen=True)
class Entry:
    table: str
    latest: bool
    began: str
    trials: int
    finished: int
    bytes: int
    """Of the files of its trials and their stages, which other tables may list too."""
    given_up: bool
    rows: list[str]
    data: str
    overrides: dict[str, Any]


def list_tables(workspace: Workspace, name: str | None) -> list[Entry]:
    """Those of one study, tuned ones included, or of all. Each study's are by their numbers."""
    tables, jobs = stored_tables(workspace), briefs(workspace)
    latest = {table.name: table.number for table in reversed(tables)}
    if name:
        own = {table.reference for table in find_tables(workspace, name)}
        tables = [each for each in tables if each.reference in own or each.name == tuned_name(name)]

    @functools.cache
    def size(identity: str) -> int:
        places = own_places(workspace.folder(identity))
        return sum(status.st_size for _, status in files_under(places))

    entries = []
    for table in sorted(tables, key=lambda each: (each.name, each.number)):
        manifest = joined(table.parts)
        trials = {identity for row in manifest.rows for identity in row.trials.values()}
        begun = [jobs[identity] for identity in trials if identity in jobs]
        entries.append(
            Entry(
                table=table.reference,
                latest=latest[table.name] == table.number,
                began=datetime.fromtimestamp(table.time).astimezone().isoformat(timespec="seconds"),
                trials=len(trials) + sum(manifest.imported_counts),
                finished=sum(job.status == "finished" for job in begun)
                + manifest.imported_counts[0],
                bytes=sum(map(size, trials.union(*(job.upstream.values() for job in begun)))),
                given_up=table.given_up,
                rows=list(
                    dict.fromkeys(
                        clean_label(row.key)
                        for row in manifest.rows
                        if row.trials or manifest.imported
                    )
                ),
                data=manifest.data_name,
                overrides=clean_settings(manifest.overrides),
            )
        )
    return entries
