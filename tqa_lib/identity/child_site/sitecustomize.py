"""Python imports this as it starts. It begins observing, then runs the file that it hides."""

import faulthandler
import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any


def _run(spec: Any) -> Any:
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load_package(name: str, folder: Path) -> Any:
    """Without its parents, and without leaving it among the program's modules."""
    spec: Any = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[loaded]
    return package


def _start(here: Path) -> None:
    elsewhere = [folder for folder in sys.path if folder != str(here)]
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere):
        _run(hidden)
    observer = _load_package("_tqa_observer", here.parent / "observer")
    settings = json.loads(os.environ.get(observer.VARIABLE, "[]"))
    if settings and Path(settings[0]).parent.is_dir():
        observer.log_to(*settings)
        observer.note_name("python", "")
        faulthandler.register(signal.SIGXCPU, 2)  # a job that times out shows where it stood


if __name__ == "sitecustomize":
    _start(Path(__file__).parent)
