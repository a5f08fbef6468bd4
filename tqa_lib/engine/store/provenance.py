"""Where a result came from: the commit, the packages and the processor."""

import functools
import platform
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

_PLATFORM = ("tqa-lib", "mlflow", "optuna", "ray")
"""These carry work about, and decide no result."""
_USUAL = ("numpy", "scikit-learn", "spacy", "torch", "torch-geometric", "transformers")
_DISTRIBUTIONS = {
    "PIL": "pillow", "cv2": "opencv-python", "skimage": "scikit-image", "sklearn": "scikit-learn",
    "torch_geometric": "torch-geometric", "yaml": "pyyaml",
}  # fmt: skip


@functools.cache
def commit(file: Path) -> str:
    """The commit of the repository that tracks a file, marked if the tree has changes."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(file.parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "--", file.name)
        dirty = git("status", "--porcelain", "--untracked-files=no")
        return git("rev-parse", "HEAD") + ("-dirty" if dirty else "")
    except (OSError, subprocess.CalledProcessError):
        return ""


def packages(modules: Iterable[str] = ()) -> dict[str, str]:
    """The versions of the usual packages, and of those behind some imported modules."""
    tops = {module.partition(".")[0] for module in modules} - {"tqa_lib", *sys.stdlib_module_names}
    names = [*_PLATFORM, *_USUAL, *sorted(_DISTRIBUTIONS.get(top, top) for top in tops)]
    return {name: found for name in ("python", *names) if (found := _version(name))}


def other_versions(recorded: Mapping[str, str]) -> list[str]:
    """Such as "torch 2.12.0 (now 2.13.0)", for each package that may have decided a result."""
    return [
        f"{name} {then} (now {_version(name)})"
        for name, then in recorded.items()
        if name not in _PLATFORM and _version(name) not in ("", then)
    ]


@functools.cache
def _version(name: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return platform.python_version() if name == "python" else metadata.version(name)
    return ""


@functools.cache
def processor() -> dict[str, str]:
    """The first processor's entry in /proc/cpuinfo; empty where there is none."""
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
        pairs = (line.partition(":") for line in first.splitlines())
        return {key.strip(): value.strip() for key, _, value in pairs}
    return {}
