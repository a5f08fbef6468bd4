"""Whether what a result read is still the same, and words for what is not."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqa_lib.base.errors import InputError
from tqa_lib.identity import observer
from tqa_lib.identity.hashing import content_digest, digest_of, names_in, read_digests, stamps
from tqa_lib.identity.inputs import ABSENT, UNSETTLED, Inputs, readable_digests, variable_digest
from tqa_lib.identity.observer import FOLDER, stamp_at
from tqa_lib.identity.project import Project, shown
from tqa_lib.identity.script import Script

_MOST_NAMED = 3


@dataclass(frozen=True)
class Present:
    """What recorded inputs are compared with."""

    project: Project
    written: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The paths that jobs have written, each with the digests that they left there."""
    environment: Mapping[str, str] | None = None
    script: Script | None = None
    """Without these two, as in `tqa table`, only files can be compared."""
    stamps: dict[str, dict[str, str]] = field(default_factory=dict, init=False)
    """Those of the files behind each `content`."""
    _contents: dict[str, str] = field(default_factory=dict, init=False)
    _digests: dict[str, str] = field(default_factory=dict, init=False)

    def changes(self, inputs: Inputs) -> list[str]:
        """Such as "settings.yaml changed", for everything that has."""
        with observer.paused():
            found = [*inputs.doubts, *self._paths(inputs), *self._surroundings(inputs)]
        return list(dict.fromkeys(map(shown, found)))

    def is_output(self, path: str) -> bool:
        """Whether a path is no data but the script, or something that a job wrote."""
        is_script = path == str(self.project.script)
        return is_script or (bool(self.written) and self.project.name(path) in self.written)

    def content(self, path: str) -> str:
        """The digest of a declared file or folder, as it was when this was first asked."""
        if path not in self._contents:
            found = stamps(Path(path), self.is_output) if stamp_at(path) else {}
            digests = read_digests(found)
            self._contents[path] = digest_of(Path(path), digests) if found else ABSENT
            self._digests.update(digests)
            self.stamps[path] = found
        return self._contents[path]

    def has_same_content(self, file: str, stamp: str) -> bool:
        """Whether a file, which now has another stamp, is as `content` found it."""
        return (
            file in self._digests and readable_digests({file: stamp})[file] == self._digests[file]
        )

    def _paths(self, inputs: Inputs) -> Iterator[str]:
        places = {name: self._places(name, inputs) for name in (*inputs.files, *inputs.caches)}
        now = {path: stamp_at(path) for paths in places.values() for path in paths}
        now |= readable_digests({p: s for p, s in now.items() if s not in (ABSENT, FOLDER)})
        for name, then in inputs.files.items():
            found = {now[path] for path in places[name]} - {ABSENT} or {ABSENT}
            if then == UNSETTLED:
                yield f"{name} {UNSETTLED}"
            elif found != {then} and not self._is_jobs_doing(name, then, found):
                verb = "is new" if then == ABSENT else "is gone" if found == {ABSENT} else "changed"
                yield f"{name} {verb}"
        for name in inputs.caches:
            if name in self.written and now[places[name][0]] not in (ABSENT, *self.written[name]):
                yield f"{name} changed"
        for name, then in inputs.trees.items():
            if self._tree(self.project.path(name)) != then:
                yield f"{name} changed"
        for name, then in (inputs.declared | ({} if self.script else inputs.in_key)).items():
            found = {self.content(path) for path in self._places(name, inputs)} - {ABSENT}
            if (found or {ABSENT}) != {then} and name not in self.written:
                yield f"{name} {'changed' if found else 'is gone'}"
        for name, listed in inputs.listings.items():
            for folder in self._places(name, inputs):
                with suppress(OSError):
                    differing = set(names_in(folder)).symmetric_difference(listed)
                    for each in sorted(n for n in differing if not self.is_output(f"{folder}/{n}")):
                        verb = "is gone" if each in listed else "is new"
                        yield f"{name}/{each} {verb}".removeprefix("./")

    def _is_jobs_doing(self, name: str, then: str, found: set[str]) -> bool:
        """A folder that jobs made may come and go."""
        return {then, *found} <= {ABSENT, FOLDER} and name in self.written

    def _places(self, name: str, inputs: Inputs) -> list[str]:
        """A path beside a project that has moved may have moved with it, or stayed."""
        path = self.project.path(name)
        if name[0] not in "/~" or inputs.root == str(self.project.root):
            return [path]
        moved = self.project.root / os.path.relpath(path, inputs.root)
        return [path, os.path.normpath(moved)]

    def _tree(self, path: str) -> str:
        with suppress(InputError):
            return content_digest(Path(path))
        return ABSENT

    def _surroundings(self, inputs: Inputs) -> Iterator[str]:
        for name, then in inputs.variables.items():
            if self.environment is not None and variable_digest(self.environment, name) != then:
                yield f"${name} changed"
        if not (script := self.script):
            return
        here = replace(self.project, data=None).name(script.directory)
        if inputs.directory not in (None, here):
            yield "the working folder changed"
        for module, name in inputs.modules.items():
            if (file := script.sources.locate(module)) and self.project.name(file) != name:
                yield f"{module} is imported from another place"
        for name, then in inputs.state.items():
            if script.state(name) not in ("", then):
                yield f"{script.describe(name)} changed"


def changed_parts(then: Mapping[str, str], now: Mapping[str, str], script: Script) -> list[str]:
    """Why two keys differ. An edited file is named rather than each value that it defines."""
    labels = [label for label in {**now, **then} if then.get(label) != now.get(label)]
    whole = [label for label in labels if label and ":" not in label]
    named = whole or [label for label in labels if label] or labels
    return [f"{shown(script.describe(label))} changed" for label in named]


def in_brief(changes: list[str]) -> str:
    more = len(changes) - _MOST_NAMED
    return ", ".join(changes[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
