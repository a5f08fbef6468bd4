"""The record of what a piece of work read, made from the events that were observed."""

import json
import os
import stat
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import pydantic

from tqa_lib.base.cache import cache_home
from tqa_lib.base.errors import InputError
from tqa_lib.identity import observer
from tqa_lib.identity.hashing import content_digest, digest, file_digests, names_in
from tqa_lib.identity.observer import ANYTHING, FOLDER, stamp_at
from tqa_lib.identity.project import LIBRARY, PLATFORM, Project, installed_folders

Event = Sequence[str]

ABSENT = ""
UNSETTLED = "changed while it was in use"
"""In place of a digest, so that it equals none."""

_DATABASES = (".db", ".sqlite", ".sqlite3")

# The engine sets these for each job, or they differ between two terminals and decide nothing.
INCIDENTAL = (
    "COLUMNS", "CUDA_VISIBLE_DEVICES", "HOME", "MLFLOW_TRACKING_URI", "OMP_NUM_THREADS", "PATH",
    "PYTHONPATH", "TERM", observer.VARIABLE,
)  # fmt: skip


class Inputs(pydantic.BaseModel):
    """Paths are named by `Project.name`, and each has the digest of what was there."""

    root: str = ""
    """Where the project lay."""
    files: dict[str, str] = {}
    """A path at which nothing was found has `ABSENT`, and a folder has `FOLDER`."""
    trees: dict[str, str] = {}
    """Folders that were read whole."""
    declared: dict[str, str] = {}
    """Files and folders that it is taken to have read, without what jobs have written in them."""
    in_key: dict[str, str] = {}
    """Likewise, those whose content is in its key. They are checked where there is no key."""
    listings: dict[str, list[str]] = {}
    caches: list[str] = []
    """Files that it would have read had they been there, and then wrote."""
    variables: dict[str, str] = {}
    """A name that ends in `*` stands for all that begin so. Values are hashed: some are secret."""
    modules: dict[str, str] = {}
    """The file behind each module that it imported by name."""
    state: dict[str, str] = {}
    """What the script had made of those modules, by `Script.state`."""
    directory: str | None = None
    """The working folder, if a path depended on it."""
    doubts: list[str] = []
    """Reasons for which the result can never be reused."""

    def dump(self) -> str:
        return json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """By way of `json`, since a file's name need not be valid Unicode."""
        with suppress(OSError, ValueError):
            return cls.model_validate(json.loads(path.read_bytes()))
        return None

    def agrees_with(self, other: "Inputs") -> bool:
        """Whether all that both read was the same for both."""
        kinds = "files", "trees", "declared", "listings", "variables", "modules", "state"
        pairs = ((getattr(self, kind), getattr(other, kind)) for kind in kinds)
        same = all(
            ours[name] == theirs[name] for ours, theirs in pairs for name in ours.keys() & theirs
        )
        return same and not self.doubts and not other.doubts

    def without(self, names: Container[str]) -> Self:
        """These inputs, but for some paths that have turned out to be outputs."""
        return self.model_copy(
            update={
                "files": {name: v for name, v in self.files.items() if name not in names},
                "caches": [name for name in self.caches if name not in names],
            }
        )


class Observed(pydantic.BaseModel):
    inputs: Inputs = Inputs()
    imported: list[str] = []
    written: dict[str, str] = {}
    """The files and folders that it made or changed, as it left them."""
    read_back: list[str] = []
    """The whole paths of the files that it both wrote and read."""
    continued: list[str] = []
    """Files that were there already, and that it read and then changed."""
    replaced: list[str] = []
    """The files that it wrote from their start."""
    warnings: list[str] = []


def unobserved(*also: Path) -> list[str]:
    """The places whose files are no inputs: installed code, this platform, and its cache."""
    platform = (LIBRARY / name for name in PLATFORM)
    return [*installed_folders(), *map(str, (*platform, cache_home(), *also))]


def models_code() -> list[str]:
    """The parts of this library that count even where it is installed as a package."""
    with observer.paused():
        return [str(LIBRARY / name) for name in names_in(str(LIBRARY)) if name not in PLATFORM]


@contextmanager
def recording(events: list[Event], *ignored: Path, kept: Iterable[str] = ()) -> Iterator[None]:
    """Append what this process does during a block to `events`."""
    watcher = observer.Observer(events.append, unobserved(*ignored), [*models_code(), *kept])
    with observer.observing(watcher):
        yield


def read_events(log: Path) -> Iterator[Event]:
    """Those that `observer.log_to` wrote. A kill may have cut the last one short."""
    with log.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):
                yield json.loads(line)


def variable_digest(environment: Mapping[str, str], name: str) -> str:
    if name.endswith("*"):
        names = (each for each in environment if each.startswith(name[:-1]))
        return digest({each: environment[each] for each in names if each not in INCIDENTAL})
    return digest(environment.get(name))


def settle(events: Iterable[Event], project: Project, environment: Mapping[str, str]) -> Observed:
    """What some events come to, now that the work is done. `environment` is as it began with."""
    by_path: dict[str, dict[str, str]] = defaultdict(dict)
    named = defaultdict(list)
    for kind, name, stamp in events:
        if kind in ("cwd", "env", "import", "python", "sets", "warning") or name == ANYTHING:
            named[kind].append(name)
        elif kind == "probe":
            by_path[name].setdefault("first", stamp)
            by_path[name][kind] = stamp
        else:
            by_path[name].setdefault("first", stamp if kind != "write" else "written")
            by_path[name].setdefault(kind, stamp)
    with observer.paused():
        found = _Paths(by_path, project).settle()
    inputs = found.inputs
    inputs.root = str(project.root)
    names = sorted(set(named["env"]).difference(INCIDENTAL, *map(str.split, named["sets"])))
    inputs.variables = {name: variable_digest(environment, name) for name in names}
    used = {*inputs.files, *inputs.trees, *inputs.listings}
    data = {name for name in used if not name.endswith(".py") and name[0] not in "</~"}
    if any(project.name(path) in used if path else data for path in named["cwd"]):
        inputs.directory = "."
    found.imported, found.warnings = sorted(set(named["import"])), named["warning"]
    return found


class _Paths:
    """Tells a job's inputs from its outputs."""

    def __init__(self, by_path: Mapping[str, Mapping[str, str]], project: Project) -> None:
        self._project, self._events = project, by_path
        self._now = {path: stamp_at(path) for path in by_path}
        self._own = {path for path, events in by_path.items() if self._is_own(path, events)}

    def settle(self) -> Observed:
        inputs, name = Inputs(), self._project.name
        read, written = {}, {}
        for path, events in self._events.items():
            now = self._now[path]
            if path == str(self._project.script) or _is_special(path, now):
                continue
            if self._is_inside_own(path):
                if now:
                    written[path] = now
                if now not in (ABSENT, FOLDER) and events["first"] != "written":
                    inputs.caches.append(name(path))
                continue
            if "list" in events and now == FOLDER:
                with suppress(OSError):
                    own = self._own | {str(self._project.script)}
                    inputs.listings[name(path)] = [
                        n for n in names_in(path) if f"{path}/{n}" not in own
                    ]
            if "tree" in events and now == FOLDER:
                with suppress(InputError):
                    inputs.trees[name(path)] = content_digest(Path(path))
                continue
            then = [events[k] for k in ("read", "code", "tree") if events.get(k)]
            then = then or [events.get("probe", now if "write" in events else events["first"])]
            if then[0].startswith("="):  # served from a snapshot, whose digest this is
                inputs.files[name(path)] = then[0][1:]
            elif then[0] in (ABSENT, FOLDER):
                inputs.files[name(path)] = then[0]
            elif then[0] != now:
                inputs.files[name(path)] = UNSETTLED
            else:
                read[path] = now
        inputs.files |= {name(path): value for path, value in readable_digests(read).items()}
        left = readable_digests({path: now for path, now in written.items() if now != FOLDER})
        # A database is made to be shared.
        both = [p for p in self._own if "read" in self._events[p] and not p.endswith(_DATABASES)]
        return Observed(
            inputs=inputs,
            written={name(path): left.get(path, FOLDER) for path in written},
            read_back=sorted(path for path in both if self._now[path] != FOLDER),
            continued=sorted(name(p) for p in both if self._was_read_first(p)),
            replaced=[name(path) for path in left if "append" not in self._events[path]],
        )

    def _was_read_first(self, path: str) -> bool:
        events = self._events[path]
        return events["first"] == events["read"] and events["read"] not in (ABSENT, FOLDER)

    def _is_own(self, path: str, events: Mapping[str, str]) -> bool:
        if events.get("write") == FOLDER:  # `tempfile` opens the folder in which it makes a file
            return events["first"] == ABSENT
        if "write" in events:  # a file opened for update, as databases are, may be only read
            return events["first"] == "written" or events["first"] != self._now[path]
        # It found nothing there, and now there is a file: C code or a child has made it.
        return events["first"] == ABSENT and self._now[path] != ABSENT

    def _is_inside_own(self, path: str) -> bool:
        while path and path not in self._own:
            path = path.rpartition("/")[0]
        return bool(path)


def readable_digests(stamps: Mapping[str, str]) -> dict[str, str]:
    """As `file_digests`, with `ABSENT` for a file that cannot be read."""
    with suppress(OSError):
        return file_digests(stamps)
    return {
        path: file_digests({path: stamp})[path] if os.access(path, os.R_OK) else ABSENT
        for path, stamp in stamps.items()
    }


def _is_special(path: str, stamp: str) -> bool:
    found = None if stamp else observer.status(path)
    return found is not None and not stat.S_ISREG(found.st_mode)
