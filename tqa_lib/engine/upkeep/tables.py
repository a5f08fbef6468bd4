"""A stored table that takes in other runs, as long as they are of its own code and inputs."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from tqa_lib.engine.store.locks import is_held
from tqa_lib.engine.store.manifests import Manifest, RowEntry
from tqa_lib.engine.store.records import Record, StoredBaseline
from tqa_lib.engine.store.workspace import Workspace, load
from tqa_lib.identity.code import Source
from tqa_lib.identity.inputs import Inputs


class Readings:
    """Compares stored records of inputs."""

    def __init__(self, workspace: Workspace) -> None:
        self._inputs = functools.cache(workspace.inputs)
        self._agree = functools.cache(self._compare)

    def agree(self, ours: Iterable[str], theirs: Iterable[str]) -> bool:
        """Whether all that both read was the same for both."""
        return all(itertools.starmap(self._agree, itertools.product(ours, theirs)))

    def content(self, names: Iterable[str]) -> set[str]:
        """What was read, wherever the project lay."""
        return {self._inputs(name).model_copy(update={"root": ""}).dump() for name in names}

    def _compare(self, first: str, second: str) -> bool:
        ours, theirs = self._inputs(first), self._inputs(second)
        # Two rows have different keys anyway, so their keys do not vouch for these files.
        in_keys = Inputs(files=ours.in_key).agrees_with(Inputs(files=theirs.in_key))
        return in_keys and ours.agrees_with(theirs)


class Table:
    """Runs that the table marks as outdated do not say what its code and inputs are."""

    def __init__(self, workspace: Workspace, manifest: Manifest, readings: Readings) -> None:
        self.manifest, self._workspace, self._readings = manifest, workspace, readings
        self._inputs: set[str] = set()
        self._codes = set(manifest.sources)
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._precisions: dict[tuple[str, str | None], set[str]] = {}
        for row in manifest.rows:
            for seed, identity in row.trials.items():
                self._precisions.setdefault((row.model, None), set())
                if seed not in row.outdated and (record := self._finished(identity)):
                    self.note(record)

    def fits(self, record: Record) -> bool:
        """Whether a trial may be shown beside the table's own."""
        if self._keys.get(record.config_digest, {record.key_digest}) != {record.key_digest}:
            return False
        for job in self._with_stages(record):
            if (precisions := self._precisions.get((job.model, job.stage))) is None:
                continue
            if job.code not in self._codes or {job.precision} - (precisions or {job.precision}):
                return False
        return self._readings.agree(self._inputs, record.inputs)

    def note(self, record: Record) -> None:
        """From now on, other trials must fit this one too."""
        self._inputs.update(record.inputs)
        self._keys[record.config_digest].add(record.key_digest)
        for job in self._with_stages(record):
            self._codes.add(job.code)
            self._precisions.setdefault((job.model, job.stage), set()).add(job.precision)

    def complete(self, other: Manifest) -> int:
        """Fill the gaps from another manifest of the study. Return how many runs do not fit."""
        same_source = _agree(self.manifest.sources, other.sources)
        rows, left_out = {row.key: row for row in self.manifest.rows}, 0
        configs = {row.key: row.config_digest for row in other.rows}
        for theirs in other.rows:
            row = rows.get(theirs.key) or theirs.model_copy(update={"trials": {}, "outdated": {}})
            parent = rows.get(row.parent or "")
            has_parent = not row.parent or (
                parent and parent.config_digest == configs.get(row.parent)
            )
            same_row = row.config_digest == theirs.config_digest and (row.key in rows or has_parent)
            for seed, identity in theirs.trials.items():
                if identity == row.trials.get(seed) or not (record := self._finished(identity)):
                    continue
                is_current = same_source and same_row and seed not in theirs.outdated
                if not (is_current and self.fits(record)):
                    left_out += 1
                elif self._is_gap(row, seed):
                    row.trials = dict(sorted((row.trials | {seed: identity}).items()))
                    row.outdated.pop(seed, None)
                    row.stop = row.stop or theirs.stop  # its scores now have a say in its seeds
                    rows[row.key] = row
                    self.note(record)
                    self._add_sources(other, (job.code for job in self._with_stages(record)))
        self.manifest.rows = list(rows.values())
        if same_source and not left_out:
            self._complete_baselines(other)
        return left_out

    def _complete_baselines(self, other: Manifest) -> None:
        scored = {entry.key: entry for entry in other.baselines if entry.file}
        for own in self.manifest.baselines:
            if not own.file and (entry := scored.get(own.key)) and own.code in ("", entry.code):
                stored = load(StoredBaseline, self._workspace.store / entry.file)
                if stored and self._readings.agree(self._inputs, stored.inputs):
                    own.file, own.code, own.error = entry.file, entry.code, ""
                    self._add_sources(other, [entry.code])

    def _add_sources(self, other: Manifest, codes: Iterable[str]) -> None:
        for code in sorted(other.sources.keys() & set(codes)):
            self.manifest.sources.setdefault(code, other.sources[code])

    def _is_gap(self, row: RowEntry, seed: int) -> bool:
        if not (identity := row.trials.get(seed)):
            return True
        lock = self._workspace.folder(identity).path / "lock"
        return not self._finished(identity) and not is_held(lock)

    def _finished(self, identity: str) -> Record | None:
        record = self._workspace.folder(identity).record()
        return record if record and record.is_finished else None

    def _with_stages(self, record: Record) -> list[Record]:
        return [record, *filter(None, map(self._finished, record.upstream.values()))]


def _agree(
    ours: Mapping[str, tuple[Source, ...]], theirs: Mapping[str, tuple[Source, ...]]
) -> bool:
    """Whether the files that both used were the same for both."""
    known = {(each.file, each.needed): each.digest for code in ours.values() for each in code}
    sources = (each for code in theirs.values() for each in code)
    return all(known.get((each.file, each.needed), each.digest) == each.digest for each in sources)
