"""Workers import a job's code from a snapshot, so they run exactly what its identity hashed.

That holds on a node that has never seen the user's modules, and while the user edits them.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import CodeType, ModuleType

from tqa_lib.base import files
from tqa_lib.identity.sources import Origin, read, source_files


def write_snapshot(origins: tuple[Origin, ...], target: Path) -> None:
    snapshot = {
        name: (str(path), importlib.util.decode_source(read(path)))
        for name, path in source_files(origins).items()
    }
    files.write_text(target, json.dumps(snapshot))


@functools.cache
def import_from_snapshot(path: Path) -> None:
    sys.meta_path.insert(0, _Finder(json.loads(path.read_bytes())))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, snapshot: Mapping[str, tuple[str, str]]) -> None:
        self._snapshot = snapshot

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        stem = name.replace(".", "/")
        entry = self._snapshot.get(f"{stem}/__init__.py") or self._snapshot.get(f"{stem}.py")
        if not entry and not any(file.startswith(f"{stem}/") for file in self._snapshot):
            return None
        # A local copy's place is kept, so that files beside the module are still found.
        local = importlib.machinery.PathFinder.find_spec(name, path)
        if not entry:  # a folder without __init__.py
            return local or importlib.machinery.ModuleSpec(name, None, is_package=True)
        file = local.origin if local and local.origin else entry[0]
        loader = _Loader(name, file)
        loader.text = entry[1]
        return importlib.util.spec_from_file_location(name, file, loader=loader)


class _Loader(importlib.machinery.SourceFileLoader):
    text = ""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)
