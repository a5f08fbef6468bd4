"""Everything that relies on how Ray works inside, because Ray has no supported way to do it.

pyproject.toml holds Ray to the release that these were tried on, and test_ray_internals.py fails
if what one of them relies on has moved. The keeper runs this file by its path, so it imports
nothing of this project.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

HEAD_RESOURCE = "node:__internal_head__"
"""Only the head node has it."""
_OBJECT_STORE = 200 << 20
"""Only small messages and pieces of files go through it."""
_UNUSED_BY_TUNE = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    # Tune's actors have an environment of their own, so workers started ahead would go unused.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
}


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


def start_lean_node(**parameters: Any) -> Any:
    """A node without the servers that only a dashboard or an autoscaler has a use for.

    `ray.init` starts them one after another, whatever it is told, and they take most of its time.
    The node is a head unless it is given a `gcs_address`. Ports that are not given are free ones.
    """
    from ray._private import utils
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # As if Ray were installed without its dashboard, which keeps the node's agent minimal.
    utils.get_dashboard_dependency_error = ImportError
    Node.start_api_server = lambda *_, **__: None
    unused = {"no_monitor": True, "include_log_monitor": False, "include_dashboard": False}
    parameters |= unused | {"dashboard_agent_listen_port": 0, "object_store_memory": _OBJECT_STORE}
    if is_head := "gcs_address" not in parameters:
        parameters["_system_config"] = _UNUSED_BY_TUNE
    return Node(RayParams(**parameters), head=is_head, shutdown_at_exit=False)


@contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """A block in which to join a cluster, so that SIGTERM stays with the caller's handler.

    Ray would install one handler in Python and one in C++. On leaving the cluster it would undo the
    latter by restoring the default action, and SIGTERM would then kill a sweep that is winding up.
    """
    from ray._private import ray_constants, utils

    usual = utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER
    utils.set_sigterm_handler = lambda _: None
    ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True
    try:
        yield
    finally:
        utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = usual


def shorten_tunes_naps() -> None:
    """With no trial under way, Tune sleeps for a second after asking for one, even if it got it."""
    from ray.tune.execution import tune_controller

    tune_controller.time = SimpleNamespace(
        **vars(time) | {"sleep": lambda seconds: time.sleep(min(seconds, 0.01))}
    )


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
