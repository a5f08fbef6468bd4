"""Where a result came from: the commit, the packages and the processor."""

import functools
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from tqa_lib.identity.sources import LIBRARY, Origin

_PACKAGES = (
    "tqa-lib", "mlflow", "numpy", "optuna", "ray", "scikit-learn", "spacy", "torch",
    "torch-geometric", "transformers",
)  # fmt: skip


@functools.cache
def commit(code: Origin) -> str:
    """The commit of the repository that tracks some code, marked if the tree has changes."""
    top = Path(code.top or LIBRARY.parent)

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(top), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "--", code.file)
        dirty = git("status", "--porcelain", "--untracked-files=no")
        return git("rev-parse", "HEAD") + ("-dirty" if dirty else "")
    except (OSError, subprocess.CalledProcessError):
        return ""


@functools.cache
def packages() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@functools.cache
def processor() -> dict[str, str]:
    """The first processor's entry in /proc/cpuinfo; empty where there is none."""
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
        pairs = (line.partition(":") for line in first.splitlines())
        return {key.strip(): value.strip() for key, _, value in pairs}
    return {}
