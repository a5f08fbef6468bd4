"""The project's code as the sweep found it, so that jobs run exactly what their keys hashed.

That holds while the user edits their modules, and on a machine that has never seen them.
"""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from types import CodeType, ModuleType

from tqa_lib.identity import observer
from tqa_lib.identity.code import SCRIPT
from tqa_lib.identity.hashing import source_digest
from tqa_lib.identity.script import Script

Modules = Mapping[str, tuple[str, bytes, str]]
"""By name, each module's file, its source and that source's digest."""


def snapshot_modules(script: Script) -> Modules:
    files, _ = script.closure()
    sources = {name: script.sources.read(file) for name, file in files.items() if name != SCRIPT}
    return {name: (files[name], text, source_digest(text)) for name, text in sources.items()}


def import_from(modules: Modules) -> None:
    sys.meta_path.insert(0, _Finder(modules))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._packages = {name.rpartition(".")[0] for name in modules}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._modules and name not in self._packages:
            return None
        # A local copy's place is kept, so that files beside the module are still found.
        local = importlib.machinery.PathFinder.find_spec(name, path)
        if name not in self._modules:  # a folder without __init__.py
            return local or importlib.machinery.ModuleSpec(name, None, is_package=True)
        file, source, digest = self._modules[name]
        loader = _Loader(name, local.origin if local and local.origin else file)
        loader.source, loader.digest = source, digest
        return importlib.util.spec_from_file_location(name, loader.path, loader=loader)


class _Loader(importlib.machinery.SourceFileLoader):
    source, digest = b"", ""

    def get_code(self, fullname: str) -> CodeType:
        observer.note_name("served", self.path, f"={self.digest}")
        return compile(self.source, self.path, "exec", dont_inherit=True)
