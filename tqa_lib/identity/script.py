"""The running script as it stands at `main()`, and the part of it that can reach some functions.

Two views are joined. The live one follows the functions to the globals that they read, and hashes
those by value, so it does not matter how they came to be. The written one is the source behind the
same names, with every statement that acts on something else, such as a library's settings.
"""

import functools
import inspect
import os
import re
import sys
import time
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from tqa_lib.identity import packages, prelude
from tqa_lib.identity.code import SCRIPT, Code, Source
from tqa_lib.identity.devices import found_devices, is_device
from tqa_lib.identity.hashing import digest
from tqa_lib.identity.normalise import EVERYTHING, Normalised, normalise
from tqa_lib.identity.observer.paths import is_volatile, is_within
from tqa_lib.identity.project import LIBRARY, Project, file_of, is_models, is_users
from tqa_lib.identity.sources import Sources
from tqa_lib.identity.syntax import Chain
from tqa_lib.identity.torch_settings import changed_settings
from tqa_lib.identity.values import Hashed, Hasher, Namespace, follow

FLAGS = "the script's own flags"

_READS_FLAGS = re.compile(r"\b(argv|parse_args|parse_known_args)\b")


class Script:
    """Make it inside `main()`. Each value is hashed when first asked for, and never again."""

    def __init__(
        self,
        workspace: Path,
        arguments: Sequence[str] | None = None,
        project: Project | None = None,
        *,
        has_file: bool = True,
    ) -> None:
        """`arguments` are the flags that the sweep takes for itself. `tqa run` has no file."""
        packages.forget_sites()
        self.began = time.time()
        file = file_of(sys.modules.get(SCRIPT)) if has_file else ""
        self.file = file if file and is_users(file) else ""
        self.project = project or Project.around(Path(file) if self.file else None, workspace)
        self.environment = dict(os.environ)
        given = psutil.Process().environ().items()
        self.own_variables = sorted({name for name, _ in given ^ self.environment.items()})
        """Those that have been set or removed since this Python started."""
        self.directory, self.path = Path.cwd(), list(sys.path)
        self.arguments = list(sys.argv[1:] if arguments is None else arguments)
        self.packages: set[str] = set()
        """The folders of installed packages that define a training function, and so count."""
        self.sources = Sources(self.counts)
        self.loaded = {name: file_of(module) for name, module in list(sys.modules.items())}
        self.modules = {name: file for name, file in self.loaded.items() if file and is_users(file)}
        self.modules.pop("__mp_main__", None)
        if not has_file:
            self.modules.clear()
        open_files = psutil.Process().open_files()
        self.outputs = {file.path for file in open_files if _is_output(file)}
        """Files that the script holds open for writing, such as its log."""
        self._held = {file.path for file in open_files if _may_be_data(file.path)} - self.outputs
        self.hasher = Hasher(self.counts, self._aliases(), self.arguments)
        self._locals = _callers_locals()
        self._globals: dict[tuple[int, Chain], Hashed] = {}
        self._roots: dict[tuple[int, ...], tuple[Hashed, tuple[Any, ...]]] = {}
        self._code: dict[tuple[str, frozenset[tuple[int, Chain]]], Code] = {}
        self.state = functools.cache(self._state)
        self._closure = functools.cache(functools.partial(self.sources.closure, lazy=True))

    def counts(self, file: str) -> bool:
        """Whether a source file can decide a result."""
        return is_users(file) or is_models(file) or any(is_within(file, p) for p in self.packages)

    def code(self, *roots: Any, config: Hashed | None = None) -> Code:
        """What can reach some functions, with the classes and functions that their config holds."""
        if (ids := tuple(map(id, roots))) not in self._roots:
            self.packages.update(filter(None, map(_installed_package, roots)))
            self._roots[ids] = self.hasher(roots), roots  # they keep their ids
        bound, held = self._roots[ids][0], config or Hashed()
        key = bound.digest, frozenset((id(space), chain) for space, chain in held.globals)
        if key not in self._code:
            reached = [*bound.globals, *held.globals]
            start = replace(bound, globals=reached, imports=bound.imports | held.imports)
            start.libraries = bound.libraries | held.libraries
            start.opaque = bound.opaque | held.opaque
            home = str(getattr(_function_of(roots[0]), "__module__", ""))
            found = self._reach(start, {"": bound.digest})
            self._code[key] = replace(found, home=home if home in self.modules else SCRIPT)
        return self._code[key]

    def closure(self) -> tuple[dict[str, str], set[str]]:
        """As `Sources.closure`, for all that the code seen so far may come to import."""
        named = {label.partition(":")[0] for code in self._code.values() for label in code.parts}
        imports = (name for code in self._code.values() for name in code.imports)
        return self._closure(frozenset([*self.modules, *named, *imports]))

    def libraries(self) -> set[str]:
        """The modules that the user's code has imported so far, or that its values come from."""
        named = {label.partition(":")[0] for code in self._code.values() for label in code.parts}
        imported = self.sources.closure([*self.modules, *named], lazy=False)[1]
        return imported.union(*(code.libraries for code in self._code.values()))

    def strings(self) -> frozenset[str]:
        """Those in all the code seen so far."""
        return frozenset().union(*(code.strings for code in self._code.values()))

    def values(self, *codes: Code) -> dict[str, str]:
        """The digests of the user's own values in some code, or in all that has been seen."""
        parts = (each for code in codes or self._code.values() for each in code.parts.items())
        users = {SCRIPT, *self.modules}
        return {label: v for label, v in parts if ":" in label and label.partition(":")[0] in users}

    def differences(self, values: Mapping[str, str]) -> list[str]:
        """Which of some `values` are not what they were hashed to."""
        changed = []
        for label, then in values.items():
            module, _, name = label.partition(":")
            space = vars(sys.modules[module]) if module in sys.modules else {}
            target = follow(space, tuple(name.split(".")))
            if target and self._hashed(*target).digest != then:
                changed.append(self.describe(label))
        return changed

    @staticmethod
    def command_line() -> list[str]:
        """The words after the script's name, whatever the script has made of `sys.argv`."""
        after = sys.orig_argv[1:]
        while after and after[0].startswith("-") and after[0] not in ("-c", "-m"):
            after = after[2:] if after[0] in ("-W", "-X") else after[1:]
        return after[2:] if after[:1] in (["-c"], ["-m"]) else after[1:]

    def used_by(self, imported: Iterable[str]) -> tuple[dict[str, str], list[str]]:
        """For modules that a job imported: the files of those loaded here, and their `state`s."""
        names = set(imported)
        files, _ = self.sources.closure((name for name in names if ":" not in name), lazy=False)
        states = [name for name in files if name in self.modules]
        states += [name for name in names if ":" in name]
        if any(_READS_FLAGS.search(self._whole(file).text) for file in files.values()):
            states.append(FLAGS)
        return {name: file for name, file in files.items() if name in self.loaded}, states

    def settle(self) -> None:
        """Hash the state of every helper now, before code runs here that may change it."""
        for name in self.modules.keys() - {SCRIPT}:
            self.state(name)

    def describe(self, label: str) -> str:
        """One of the `Code.parts`, or a `state`, as a message names it."""
        module, colon, name = label.partition(":")
        if colon:
            name = "the script" if name == EVERYTHING else name
            return name if module == SCRIPT else f"{module}.{name}"
        file = self.sources.locate(label) if re.fullmatch(r"[\w.]+", label) else ""
        return self.project.name(file) if file else label or "the function or its arguments"

    def _state(self, name: str) -> str:
        """A digest of a loaded module's values, of `module:name`, or of `FLAGS`."""
        if name == FLAGS:
            return self._flags()
        module, _, member = name.partition(":")
        if module != SCRIPT and module not in self.modules:
            return ""
        start = Hashed(globals=[(vars(sys.modules[module]), (member or EVERYTHING,))])
        return self._reach(start, {}).digest

    def _flags(self) -> str:
        """The command line after the script's name, without what the sweep itself takes."""
        ours, own = Counter(self.arguments), []
        for word in reversed(self.command_line() if self.file else []):
            ours[word] -= 1
            own += [word] * (ours[word] < 0)
        return self.hasher(tuple(own)).digest

    def _reach(self, start: Hashed, parts: dict[str, str]) -> Code:
        found, needed = [start], defaultdict[str, set[str]](set)
        spaces = (vars(sys.modules[m]) for m in {SCRIPT, *self.modules} if m in sys.modules)
        everything: list[tuple[Namespace, Chain]] = [(space, (EVERYTHING,)) for space in spaces]

        def behind(hashed: Hashed) -> list[tuple[Namespace, Chain]]:
            """A subclass may be defined anywhere, and found without its name."""
            return hashed.globals + everything * ("__subclasses__" in hashed.attributes)

        pending = [*behind(start), *self._read_by_effects()]
        done: set[tuple[int, Chain]] = set()
        while pending:
            space, chain = pending.pop()
            if (id(space), chain) in done:
                continue
            done.add((id(space), chain))
            if chain == (EVERYTHING,):
                pending += ((space, (name,)) for name in self._everything(space))
            elif target := follow(space, chain):
                needed[space["__name__"]].add(chain[0])
                owner, name, value = target
                if value is sys.modules:
                    pending += everything
                elif value is sys.argv:
                    parts[FLAGS] = self._flags()
                elif self._is_counted(owner):
                    if (id(owner), name) not in self._globals:
                        self._globals[id(owner), name] = self._hashed(owner, name, value)
                    found.append(hashed := self._globals[id(owner), name])
                    needed[owner["__name__"]].add(name[0])
                    parts[f"{owner['__name__']}:{'.'.join(name)}"] = hashed.digest
                    pending += behind(hashed)
        attributes = set().union(*(each.attributes for each in found))
        if any(map(_READS_FLAGS.fullmatch, attributes)):
            parts[FLAGS] = self._flags()
        if attributes & {"__doc__", "getdoc"}:
            parts["a docstring"] = digest(sorted({d for each in found for d in each.docstrings}))
        strings = set().union(*(each.strings for each in found))
        opened = set().union(*(each.files for each in found))
        unknown = sorted(f"a {kind}" for kind in set().union(*(each.opaque for each in found)))
        if self._held and any(each.has_handle for each in found):
            opened |= self._held
            parts["an open file"] = digest(sorted(map(self.project.name, self._held)))
        sources, sets_threads = [], False
        for module, file in (self.modules | {m: self.sources.locate(m) for m in needed}).items():
            if file.endswith(".py") and self.counts(file):
                written = self._written(module, file, frozenset(needed[module]))
                if written.text:
                    parts[module] = digest(written.text)
                    for lines, has_text in written.loaders if is_users(file) else ():
                        opened |= (files := prelude.opened_by(file, lines)) or set()
                        if files is None and has_text:
                            unknown.append(f"line {lines.start} of {self.project.name(file)}")
                    sets_threads |= is_users(file) and "set_num_threads" in written.text
                    names, place = tuple(sorted(needed[module])), self.project.name(file)
                    sources.append(Source(place, names, module == SCRIPT, parts[module]))
        imports = frozenset().union(*(each.imports for each in found))
        return Code(
            parts=parts | self._settings,
            sources=tuple(sources),
            strings=frozenset(strings),
            libraries=frozenset().union(*(each.libraries for each in found)),
            unknown=tuple(unknown),
            opened=frozenset(filter(_may_be_data, opened)),
            imports=imports,
            sets_threads=sets_threads,
        )

    def _hashed(self, space: Namespace, name: Chain, value: Any) -> Hashed:
        """A global that only says whether this machine has a GPU counts as `trial.device` does."""
        file = space.get("__file__") if is_device(value) else None
        is_found = file and ".".join(name) in found_devices(self.sources.read(file))
        return self.hasher(None if is_found else value)

    def _read_by_effects(self) -> Iterator[tuple[Namespace, Chain]]:
        """What statements such as `torch.set_num_threads(args.threads)` were given."""
        for module, file in self.modules.items():
            own = self._locals.get(module, {})
            for chain in self._written(module, file, frozenset()).effects:
                yield own if chain[0] in own else vars(sys.modules[module]), chain

    def _everything(self, space: Namespace) -> list[str]:
        if not self._is_counted(space):
            return []
        names = [name for name in list(space) if not name.startswith("__")]
        declared = ("tqa_lib.spec.", "IPython.")
        if file := space.get("__file__"):
            return [
                n
                for n in names
                if n in self._whole(file).names or n.encode() not in self.sources.read(file)
            ]
        # A notebook's history of inputs and outputs is no state of the user's.
        names = [name for name in names if name[0] != "_" and name not in ("In", "Out")]
        return [name for name in names if not type(space[name]).__module__.startswith(declared)]

    def _is_counted(self, space: Namespace) -> bool:
        file = space.get("__file__")
        return self.counts(file) if file else space.get("__name__") not in sys.builtin_module_names

    def _written(self, module: str, file: str, needed: frozenset[str]) -> Normalised:
        source = self.sources.read(file)
        try:
            return normalise(source, needed, module == SCRIPT)
        except (SyntaxError, ValueError):  # an extension module, or edited since it was imported
            return replace(normalise(b""), text=digest(source.hex()))

    def _whole(self, file: str) -> Normalised:
        return self._written("", file, frozenset([EVERYTHING]))

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        return changed_settings() if "torch" in self.loaded else {}

    def _aliases(self) -> dict[str, str]:
        """So that renaming the script or moving the project changes no value."""
        aliases = {}
        if self.file:
            folder = Path(self.file).parent
            aliases[self.file] = f"{folder}/<script>"
            aliases[str(Path(self.file).resolve())] = f"{folder.resolve()}/<script>"
            aliases[str(folder)] = str(folder.resolve())
        places = {str(LIBRARY): "<library>", str(self.project.root): "<project>"}
        return aliases | {place: alias for place, alias in places.items() if place != "/"}


def _is_output(file: Any) -> bool:
    return getattr(file, "mode", "r").startswith(("w", "a"))


def _may_be_data(path: str) -> bool:
    """Unlike a library's own file, or a record such as MLflow's or IPython's history."""
    return is_users(path) and not is_volatile(path) and not path.endswith("/history.sqlite")


def _callers_locals() -> dict[str, Namespace]:
    """The variables of the user's functions that led to `main()`, by their module."""
    frames = defaultdict(list)
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if is_users(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
            frames[frame.f_globals.get("__name__", "")].append(frame.f_locals)
    return {name: {**ChainMap(*own), "__name__": name} for name, own in frames.items()}


def _function_of(root: Any) -> Any:
    return inspect.unwrap(root.func if isinstance(root, functools.partial) else root)


def _installed_package(root: Any) -> str:
    defined = _function_of(root)
    top = str(getattr(defined, "__module__", "")).partition(".")[0]
    file = file_of(sys.modules.get(top))
    is_theirs = "-packages/" in file and top != LIBRARY.name and inspect.isfunction(defined)
    return file.removesuffix("/__init__.py") if is_theirs else ""
