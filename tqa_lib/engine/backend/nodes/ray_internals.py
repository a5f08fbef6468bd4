"""Everything that relies on how Ray works inside, because Ray has no supported way to do it.

pyproject.toml holds Ray to the release that these were tried on, and test_ray_internals.py fails
if what one of them relies on has moved.
"""

import os
import sys
from pathlib import Path

import psutil

HEAD_RESOURCE = "node:__internal_head__"
"""Only the head node has it."""


def stay_on_loopback() -> None:
    """Make Ray, here and in child processes, take 127.0.0.1 to mean just that.

    Otherwise it puts the address of the machine's network card in its place.
    """
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # heeded on Linux too
    if constants := sys.modules.get("ray._private.ray_constants"):
        vars(constants)["ENABLE_RAY_CLUSTER"] = False  # Ray read the above on being imported


def skip_cloud_detection(home: Path) -> None:
    """Keep a Ray with this home folder from asking cloud metadata addresses where it runs."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")


def is_running_here() -> bool:
    """Whether this machine is a Ray node. `ray.init` looks likewise, but goes on for a minute."""
    return any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"]))


def autoscaler_file(gcs_address: str) -> Path | None:
    """The configuration of a cluster's autoscaler, if that runs on this machine.

    The file that `ray up` leaves in the home folder may be another cluster's, so ask the process.
    """
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or ())
        if flags.get("--gcs-address") == gcs_address and "--autoscaling-config" in flags:
            return Path(flags["--autoscaling-config"]).expanduser()
    return None
