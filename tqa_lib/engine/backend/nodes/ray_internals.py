"""Everything that relies on how Ray works inside, because Ray has no supported way to do it.

pyproject.toml holds Ray to the release that these were tried on, and test_ray_internals.py fails
if what one of them relies on has moved. The keeper runs this file by its path, so it imports
nothing of this project.
"""

import importlib
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

HEAD_RESOURCE = "node:__internal_head__"
"""Only the head node has it."""
_LAUNCH_FILE = "ray_bootstrap_config.yaml"
_OBJECT_STORE = 200 << 20
"""Only small messages and pieces of files go through it."""
_UNUSED_BY_TUNE = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    # Tune's actors have an environment of their own, so workers started ahead would go unused.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
}
_FOR_A_BUSY_MACHINE = {
    "agent_register_timeout_ms": 600_000,
    "worker_register_timeout_seconds": 600,
    "worker_niceness": 0,  # Ray's 15 starves the workers, and the trials that they trace
}
FOR_A_WATCHED_NODE = {"_system_config": {"health_check_failure_threshold": 200}}
"""A stall of ten minutes passes, where Ray would take one of 30 seconds for the node's death."""


def wait_for_stalled_servers() -> None:
    """Give this process and its children a minute to join Ray, which allows about half that."""
    os.environ.setdefault("RAY_raylet_client_num_connect_attempts", "60")  # a second apart
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "60")
    os.environ.setdefault("RAY_gcs_rpc_server_connect_timeout_s", "12")  # for each of five steps


def stay_on_loopback() -> None:
    """Make Ray, here and in child processes, take 127.0.0.1 to mean just that.

    Otherwise it puts the address of the machine's network card in its place.
    """
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # heeded on Linux too
    if constants := sys.modules.get("ray._private.ray_constants"):
        vars(constants)["ENABLE_RAY_CLUSTER"] = False  # Ray read the above on being imported


def skip_cloud_detection(home: Path) -> None:
    """Keep a Ray with this home folder from asking cloud metadata addresses where it runs."""
    (home / _LAUNCH_FILE).write_text("{}")


def is_launched_head() -> bool:
    """Whether `ray up` has made this machine a cluster's head."""
    return (Path.home() / _LAUNCH_FILE).exists()


def start_lean_node(**parameters: Any) -> Any:
    """A node without the servers that only a dashboard or an autoscaler has a use for.

    `ray.init` starts them one after another, whatever it is told, and they take most of its time.
    The node is a head unless it is given a `gcs_address`. Ports that are not given are free ones.
    It is waited for, however busy the machine is.
    """
    from ray._private import node, services, utils
    from ray._private.parameter import RayParams

    raylet: Any = importlib.import_module("ray._raylet")

    class LeanNode(node.Node):
        def start_api_server(self, **_: Any) -> None:
            """Only the dashboard needs it."""

        def start_ray_processes(self) -> None:
            """A raylet aborts unless it has its agents' ports within 15 seconds, so give it them.

            A minimal agent would come to write -1 for each of these.
            """
            for port in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
                name = getattr(raylet, f"{port}_PORT_NAME")
                raylet.persist_port(self._session_dir, self._node_id, name, -1)
            self._ray_params.runtime_env_agent_port = _reserved_port(self.node_ip_address)
            super().start_ray_processes()

    # As if Ray were installed without its dashboard, which keeps the node's agent minimal.
    utils.get_dashboard_dependency_error = ImportError
    # Ray gives the GCS 30 seconds to come up, and the raylet as many.
    node.wait_for_persisted_port = _without_deadline(node.wait_for_persisted_port)
    services.get_node = _without_deadline(services.get_node)
    unused = {"no_monitor": True, "include_log_monitor": False, "include_dashboard": False}
    parameters |= unused | {"dashboard_agent_listen_port": 0, "object_store_memory": _OBJECT_STORE}
    if is_head := "gcs_address" not in parameters:
        given = parameters.get("_system_config", {})
        parameters["_system_config"] = _UNUSED_BY_TUNE | _FOR_A_BUSY_MACHINE | given
    return LeanNode(RayParams(**parameters), head=is_head, shutdown_at_exit=False)


def _without_deadline(wait: Callable[..., Any]) -> Callable[..., Any]:
    """Repeat one of Ray's waits for as long as the servers that this process has started live."""

    def repeated(*arguments: Any, **keywords: Any) -> Any:
        while True:
            with suppress(RuntimeError):
                return wait(*arguments, **keywords)
            for server in psutil.Process().children():
                if server.status() == psutil.STATUS_ZOMBIE:
                    raise OSError(f"its {server.name()} process ended")
            time.sleep(0.05)

    return repeated


def _reserved_port(host: str) -> int:
    """A free port. For a minute after a connection, the system hands it to nobody unasked."""
    with socket.create_server((host, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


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
