"""One node's share of a Slurm job as a Ray node, until standard input ends.

Its arguments are the head's address and, except for the head itself, the head's name in Slurm.
"""

import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress

import psutil

from tqa_lib.base.plurals import plural
from tqa_lib.engine.backend.nodes import ray_internals

JOINED = "Ray has "
FOLDER_VARIABLE = "TQA_NODE_FOLDER"
"""Tells the node's workers of a folder that is removed when the job ends."""
_RANKS = ("LOCALID", "NODEID", "NPROCS", "NTASKS", "NTASKS_PER_NODE", "PROCID", "STEP_NUM_TASKS")


def without_ranks(environment: Mapping[str, str]) -> dict[str, str]:
    """Libraries such as Lightning would take a trial for one rank of a distributed training."""
    dropped = {f"SLURM_{name}" for name in _RANKS}
    return {name: value for name, value in environment.items() if name not in dropped}


def address_towards(host: str) -> str:
    """This machine's address on the network that leads to another. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return str(probe.getsockname()[0])


def _serve(folder: str, address: str, head: str = "") -> None:
    name, (host, port) = os.environ["SLURMD_NODENAME"], address.split(":")
    if name == head:
        return
    cpus, gpus = int(os.environ["SLURM_CPUS_ON_NODE"]), int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
    for variable in os.environ.keys() - without_ranks(os.environ).keys():
        del os.environ[variable]
    os.environ[FOLDER_VARIABLE] = folder
    if head:
        socket.create_connection((host, int(port)), timeout=20).close()  # Ray would try for minutes
    ray_internals.start_lean_node(
        num_cpus=cpus,
        num_gpus=gpus,
        node_ip_address=address_towards(host),
        temp_dir=folder,
        **({"gcs_address": address} if head else {"gcs_server_port": int(port)}),
    )
    print(f"{JOINED}{plural(cpus, 'CPU')} and {plural(gpus, 'GPU')} on {name}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    # Slurm sends SIGTERM to all of a job at once. Ray's servers inherit this and outlast the sweep.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    own = tempfile.mkdtemp(prefix="tqa-", dir="/tmp")  # a socket's path must be short
    try:
        _serve(own, *sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: Ray cannot start on {socket.gethostname()} for {sys.argv[1]}: {error}")
    finally:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        shutil.rmtree(own, ignore_errors=True)
