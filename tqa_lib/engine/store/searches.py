"""What a search has stored, read without importing Optuna."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tqa_lib.engine.store.locks import is_held
from tqa_lib.engine.store.workspace import Workspace

JOURNAL = "optuna.log"
BUDGET = "trials.txt"
"""Holds how many trials the search was last asked for."""

# Optuna's numbers for the operations in a journal, and for a trial's states.
_CREATE_STUDY, _CREATE_TRIAL, _SET_STATE, _SET_ATTRIBUTE = 0, 4, 6, 8
_STATES = ("open", "finished", "pruned", "failed", "open")
_PARAMETERS_AND_CURVES = b'{"op_code":5,', b'{"op_code":7,'


@dataclass
class SearchTrial:
    state: str
    attributes: dict[str, Any]


@dataclass
class StoredSearch:
    folder: Path
    name: str = ""
    trials: list[SearchTrial] = field(default_factory=list)
    """By number."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        search = cls(folder)
        with (folder / JOURNAL).open("rb") as lines:
            for line in lines:
                if not line.startswith(_PARAMETERS_AND_CURVES):
                    with suppress(ValueError, LookupError, TypeError):  # a kill cut it short
                        search._replay(json.loads(line))
        return search

    def identities(self) -> list[str]:
        """The jobs of the trials that have ended."""
        return [t.attributes["identity"] for t in self.trials if "identity" in t.attributes]

    def open_jobs(self) -> set[tuple[str, ...]]:
        """A trial names its job only when it ends. Until then, see `search_job`."""
        numbers = (n for n, trial in enumerate(self.trials) if trial.state == "open")
        return {(self.name, "trial", str(number)) for number in numbers}

    def budget(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.folder / BUDGET).read_text())
        return 0

    def is_running(self) -> bool:
        return is_held(self.folder / "lock")

    def _replay(self, entry: dict[str, Any]) -> None:
        if (operation := entry["op_code"]) == _CREATE_STUDY:
            self.name = entry["study_name"]
        elif operation == _CREATE_TRIAL:
            state = _STATES[entry.get("state", 0)]
            self.trials.append(SearchTrial(state, entry.get("user_attrs", {})))
        elif operation == _SET_STATE:
            self.trials[entry["trial_id"]].state = _STATES[entry["state"]]
        elif operation == _SET_ATTRIBUTE:
            self.trials[entry["trial_id"]].attributes |= entry["user_attr"]


def search_job(study: str, name: str) -> tuple[str, ...]:
    """What a job with this study and name is among `StoredSearch.open_jobs`."""
    return study, *name.split(" ")[:2]


def stored_searches(workspace: Workspace) -> list[StoredSearch]:
    """The latest first."""
    files = workspace.store.glob(f"searches/*/*/{JOURNAL}")
    ordered = sorted(files, key=lambda file: -file.stat().st_mtime)
    return [search for file in ordered if (search := StoredSearch.read(file.parent)).name]


def current_searches(searches: Iterable[StoredSearch]) -> dict[str, StoredSearch]:
    """By name, the one that is running, else the first."""
    found: dict[str, StoredSearch] = {}
    for search in sorted(searches, key=lambda each: not each.is_running()):
        found.setdefault(search.name, search)
    return found
