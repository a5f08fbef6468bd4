"""From what a job was seen to read to the record on which its reuse depends."""

import time
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from tqa_lib.engine.plan.jobs import Watched
from tqa_lib.engine.plan.planner import Planner
from tqa_lib.identity.changes import Present, in_brief
from tqa_lib.identity.hashing import digest, source_digest, stamps
from tqa_lib.identity.inputs import ABSENT, UNSETTLED, Inputs, Observed, variable_digest
from tqa_lib.identity.observer import FOLDER, stamp_at
from tqa_lib.identity.project import DATA
from tqa_lib.spec.data import Data


class InputRecords:
    """An observer knows neither what the script had loaded nor what was declared. This adds it."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._script = planner, planner.script
        self._data_stamps: dict[Path, dict[str, str]] = {}

    def watch(self, data: Data, watched: Watched) -> None:
        """Call it before a job starts. Data with an opener of its own is known by its stamps."""
        path = data.path
        if path and path not in self._data_stamps and str(path) not in watched.in_key:
            skip = self._planner.present(path).is_output
            self._data_stamps[path] = stamps(path, skip) if stamp_at(str(path)) else {}

    def complete(
        self, observed: Observed, data: Data, watched: Watched, prepared: Container[str] = ()
    ) -> Inputs:
        """`prepared` are the files that `prepare` wrote, which count by what it read."""
        self._planner.note_written(observed.written)
        present, script = self._planner.present(data.path), self._script
        name = present.project.name
        inputs = observed.inputs.without(prepared).without({name(path) for path in script.outputs})
        inputs.root = str(script.project.root)
        files, states = script.used_by(observed.imported)
        files.pop("__main__", None)
        inputs.files |= {name(f): source_digest(script.sources.read(f)) for f in files.values()}
        located = {m: script.sources.locate(m) for m in observed.imported if ":" not in m}
        inputs.modules = {
            m: name(file) for m, file in located.items() if name(file or "/") in inputs.files
        }
        inputs.state = {state: script.state(state) for state in states}
        if inputs.directory:
            inputs.directory = replace(present.project, data=None).name(script.directory)
        # Another machine may have variables of its own, such as keys, which this one cannot check.
        unset = (
            each for each in inputs.variables if each[-1] != "*" and each not in script.environment
        )
        inputs.variables |= {each: variable_digest({}, each) for each in unset}

        declared = [
            *watched.inputs,
            *(path for path in _unasked(watched, observed, present) if not present.is_output(path)),
        ]
        inputs.declared = {name(path): present.content(path) for path in declared}
        inputs.in_key = {name(path): present.content(path) for path in watched.in_key}
        # What the key holds by content may move, and need not be checked twice.
        covered = [present.stamps[path] for path in watched.in_key]
        path_of = present.project.path
        inputs.files = {
            n: v for n, v in inputs.files.items() if not any(path_of(n) in each for each in covered)
        }
        return inputs

    def doubts(self, data: Data, watched: Watched, began: float, observed: Observed) -> list[str]:
        """Call it when a job has ended: it may have read other content than was planned with."""
        present = self._planner.present(data.path)
        touched: list[str] = []
        for path in (*watched.inputs, *_unasked(watched, observed, present), *watched.in_key):
            present.content(path)
            touched += _touched(present.stamps[path], present, began)
        if data.path in self._data_stamps:
            touched += _touched(self._data_stamps[data.path], present, began)
        names = sorted(map(present.project.name, set(touched)))
        return [f"{in_brief(names)} {UNSETTLED}"] if names else []


def data_files(observed: Observed) -> str:
    """A hash of the files that a job read, but for code and the study's own data."""
    read = observed.inputs.files | observed.inputs.trees
    own = (v for name, v in read.items() if not name.endswith(".py") and not name.startswith(DATA))
    return digest(found) if (found := sorted(set(own) - {ABSENT, FOLDER})) else ""


def _unasked(watched: Watched, observed: Observed, present: Present) -> list[str]:
    """The named files, but for those that the job looked for and found gone."""
    seen = observed.inputs.files
    return [path for path in watched.named if seen.get(present.project.name(path)) != ABSENT]


def _touched(planned: dict[str, str], present: Present, began: float) -> Iterator[str]:
    """A file that was saved again before the job began, with the same content, is as planned."""
    for file, then in planned.items():
        if (now := stamp_at(file)) != then and not present.is_output(file):
            changed = int(now.rpartition(":")[2]) / 1e9 if ":" in now else time.time()
            if changed >= began or not present.has_same_content(file, now):
                yield file
