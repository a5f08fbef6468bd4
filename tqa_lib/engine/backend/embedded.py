"""Ray on this machine: on loopback, behind a token, and gone when the sweep's process is.

Ray lives under a keeper process in a session of its own. The keeper waits for its standard input
to close, which happens however the sweep ends, SIGKILL included, and then ends all Ray's
processes. Left to themselves, Ray's agents outlive a driver that is killed.
"""

import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"
REAL_HOME = "TQA_REAL_HOME"
_ATTEMPTS = 3
"""On a busy machine, Ray can miss its own deadline for starting."""


class EmbeddedRay:
    """Starts at once and in the background."""

    def __init__(self) -> None:
        # Ray's sockets go in here, and a socket's path is limited to about 100 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="tqa-", dir="/tmp"))
        # Without this file in its home, Ray asks cloud metadata addresses where it is running.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # binds to loopback, on Linux too
        if constants := sys.modules.get("ray._private.ray_constants"):
            vars(constants)["ENABLE_RAY_CLUSTER"] = False  # Ray read the above on being imported
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        homes = {"HOME": self.folder, REAL_HOME: Path.home(), "PYTHONUSERBASE": site.getuserbase()}
        with (self.folder / "keeper.log").open("w") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-m", __name__, str(self.folder)],
                env=os.environ | {name: str(path) for name, path in homes.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def address(self) -> str:
        """Wait until Ray is up."""
        assert self._keeper.stdout
        if not (address := self._keeper.stdout.readline().strip()):
            log = (self.folder / "keeper.log").read_text().strip().splitlines()
            raise OSError(f"Ray did not start: {log[-1] if log else 'it was killed'}")
        return address

    def stop(self) -> None:
        self._keeper.communicate()


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if psutil.LINUX else psutil.cpu_count()


def _keep(home: Path) -> None:
    threading.Thread(target=_end_with_sweep, args=[home]).start()
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import ray

    # Ray heeds a container's limit, but not the cores that Slurm or `taskset` allow.
    cpus = usable_cpus() if usable_cpus() < psutil.cpu_count() else None
    for _ in range(_ATTEMPTS):
        try:
            context = ray.init(
                address="local",
                include_dashboard=False,
                num_cpus=cpus,
                object_store_memory=200 << 20,  # only small messages go through it
                log_to_driver=False,
                _node_ip_address=LOOPBACK,
                _temp_dir=str(home / "ray"),
            )
        except Exception as error:
            print(error, file=sys.stderr, flush=True)
            _end_others()
        else:
            print(context.address_info["gcs_address"], file=answer)
            break
    answer.close()
    threading.Event().wait()


def _end_with_sweep(home: Path) -> None:
    sys.stdin.read()
    _end_others()
    shutil.rmtree(home, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # the keeper, and whatever a Ray still starting has just begun


def _end_others() -> None:
    while others := _others():
        for process in others:
            with suppress(psutil.Error):
                process.kill()


def _others() -> set[psutil.Process]:
    """The keeper's living descendants, and the orphans that are still in its session."""
    found = set()
    descendants = psutil.Process().children(recursive=True)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            ours = process in descendants or os.getsid(process.pid) == os.getpid()
            if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.add(process)
    return found


if __name__ == "__main__":
    _keep(Path(sys.argv[1]))
