"""A Slurm job's batch script: Ray on each of its nodes, a command, and a clean stop.

Each job has its own ports, folders and token, and ends only its own processes. `ray stop` would
end those of the user's other jobs on the node too.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from tqa_lib.base.errors import INTERRUPTED, InputError
from tqa_lib.base.plurals import plural
from tqa_lib.base.progress import console
from tqa_lib.engine.backend.nodes import ray_internals, slurm_node
from tqa_lib.engine.backend.nodes.keeper import LOOPBACK

_SIGNALS: dict[int, tuple[str, float]] = {
    signal.SIGUSR1: ("the time limit is near", 50),
    signal.SIGTERM: ("Slurm is ending the job", 20),
}
"""What each means, and the seconds that the command gets to stop before Slurm would kill it."""


def run_in_job(command: Sequence[str], requeues: int) -> int:
    """The command's exit status, or 130 if it was stopped."""
    if "SLURMD_NODENAME" not in os.environ:
        raise InputError("this runs in a Slurm batch job: sbatch cluster/slurm.sbatch COMMAND...")
    if not command or not shutil.which(command[0]):
        found = f"{command[0]} is not a program" if command else "the command is missing"
        raise InputError(f"{found}. Give one such as: python sweeps/ablation_table2.py")
    heard: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda number, _: heard.append(number))

    with _ray_on_all_nodes() as address:
        environment = slurm_node.without_ranks(os.environ) | {"RAY_ADDRESS": address}
        sweep = subprocess.Popen(command, env=environment)
        while sweep.poll() is None and not heard:
            time.sleep(0.2)
        if not heard:
            return sweep.returncode if sweep.returncode >= 0 else 128 - sweep.returncode
        cause, patience = _SIGNALS[heard[0]]
        console.print(f"Stopping, since {cause}")
        _stop(sweep, patience)
    if sweep.returncode == 0:
        return 0
    # Slurm itself requeues a job that it pre-empts, and one that was cancelled must stay so.
    if signal.SIGTERM not in heard:
        _requeue(requeues)
    return INTERRUPTED


@contextmanager
def _ray_on_all_nodes() -> Iterator[str]:
    """Its address, once every node has joined.

    The head is not under `srun`, which answers SIGTERM by killing its tasks: a Ray that ends takes
    the sweep with it, before that has wound up.
    """
    count, head = int(os.environ["SLURM_JOB_NUM_NODES"]), os.environ["SLURMD_NODENAME"]
    os.environ.update(
        RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_USAGE_STATS_ENABLED="0"
    )
    if count == 1:
        ray_internals.stay_on_loopback()
    host = LOOPBACK if count == 1 else slurm_node.address_towards(_another_node(head))
    with socket.create_server((host, 0)) as probe:
        address = f"{host}:{probe.getsockname()[1]}"
    node = [sys.executable, "-P", "-m", slurm_node.__name__, address]
    # A step on all nodes inherits the job's request as it is, whatever flags that was made with.
    step = [
        *("srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", "--whole"),
        *("--export=ALL", "--cpu-bind=none", "--mpi=none", "--kill-on-bad-exit=1", "--wait=0"),
    ]
    with _started(node, 1), _started([*step, *node, head], count - 1):
        yield address


@contextmanager
def _started(command: Sequence[str], count: int) -> Iterator[None]:
    """A block in which a command keeps so many nodes running. They end with its standard input."""
    if not count:
        yield
        return
    nodes = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert nodes.stdin and nodes.stdout
    try:
        joined = (line for line in nodes.stdout if line.startswith(slurm_node.JOINED))
        for _ in range(count):
            if not (line := next(joined, "")):
                raise OSError("Ray did not start on every node. The cause is above")
            console.print(line.strip())
        yield
    finally:
        with suppress(OSError):
            nodes.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            nodes.wait(4)
        nodes.kill()


def _another_node(head: str) -> str:
    """The address by which Slurm reaches a node of the job other than the head."""
    asked = "sinfo", "--all", "--noheader", "--Node", "--format=%N %o"
    listed = subprocess.check_output([*asked, f"--nodes={os.environ['SLURM_JOB_NODELIST']}"])
    addresses = dict(line.split() for line in listed.decode().splitlines())
    return next(address for name, address in addresses.items() if name != head)


def _stop(sweep: subprocess.Popen[bytes], patience: float) -> None:
    sweep.terminate()
    with suppress(subprocess.TimeoutExpired):
        sweep.wait(patience)
    sweep.kill()  # which loses no checkpoint either
    sweep.wait()


def _requeue(most: int) -> None:
    """A trial without checkpoints that outlasts the time limit would start over for ever."""
    if (done := int(os.environ.get("SLURM_RESTART_COUNT", 0))) >= most:
        console.print(f"The job has been requeued {plural(done, 'time')}. Submit it again to go on")
        return
    console.print("Requeueing the job, which will go on from the checkpoints")
    if subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]]).returncode:
        console.print("Slurm refused to requeue the job. Submit it again to go on")
