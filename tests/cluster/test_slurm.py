"""cluster/slurm.sbatch under the real `sbatch`."""

import json
import re
import shutil
import time
from collections import Counter

import pytest

from tests.cluster.slurm import Slurm

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if missing := [name for name in ("munged", "slurmctld", "slurmd") if not shutil.which(name)]:
        pytest.fail(f"the Slurm tests need {', '.join(missing)}: see docs/design.md", pytrace=False)
    cluster = Slurm(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.boot()
        yield cluster
    finally:
        cluster.halt()


@pytest.fixture(autouse=True)
def empty_queue(slurm):
    """The jobs of a test that has failed would keep the next one's waiting."""
    yield
    slurm.head.run("scancel --me")


def sweep(label, hold, seeds):
    settings = f"--set label={label} --set hold={hold} --seeds {seeds}"
    return f"python sweep.py {settings} --workspace {label} --format json"


def table(output):
    return json.JSONDecoder().raw_decode(output, output.index("\n{") + 1)[0]


def leftovers(slurm):
    look = "ps -e -o comm= | grep -E 'raylet|gcs_server|ray::|python'; true"
    processes = "".join(host.run(look) for host in slurm.hosts)
    return processes or [path for host in slurm.hosts for path in host.disk.glob("tmp/tqa-*")]


def test_a_job_keeps_to_its_allocation_spares_its_neighbour_and_goes_on_when_requeued(slurm):
    def notes(label):
        return [note for host in slurm.hosts for note in host.notes(label)]

    def held(label):
        return [note for note in notes(label) if note[1] == 3]

    for host in slurm.hosts:
        (host.home / "hold").touch()
    neighbour = slurm.submit("-w head -c 1 --gpus-per-node 1", sweep("neighbour", 3, 1))
    job = slurm.submit("-N 2 -c 2 --gpus-per-node 1", sweep("job", 3, 2))
    slurm.wait_for(neighbour, lambda: held("neighbour"))
    slurm.wait_for(job, lambda: len(held("job")) == 2)
    assert "up to 2 at a time" in slurm.output(job)
    for host in slurm.hosts:
        assert f"2 CPUs and 1 GPU on {host.name}" in slurm.output(job)
    # Slurm gave the head's first card to the neighbour.
    cards = [{note[3:] for note in host.notes("job") if note[1] == 3} for host in slurm.hosts]
    assert (cards, held("neighbour")[0][3:]) == ([{(1,)}, {(0,)}], (0,))

    address = re.search(r"--gcs-address=(\S+)", slurm.hosts[1].run("pgrep -a raylet"))[1]
    joining = f"import ray; ray._raylet.GcsClient('{address}').get_all_node_info()"
    refusal = slurm.head.run(f'RAY_AUTH_TOKEN=wrong python -c "{joining}"', status=1)
    assert "Authentication" in refusal

    # Slurm now sends the signal that comes before the time limit.
    slurm.head.run(f"scontrol update job {job} TimeLimit=2")
    slurm.wait_for(job, lambda: slurm.field(job, "Restarts") == "1")
    assert "Interrupted." in slurm.output(job)
    slurm.wait_for(job, lambda: slurm.field(job, "JobState") == "PENDING")
    slurm.head.run(f"scontrol update job {job} TimeLimit=60")
    slurm.wait_for(job, lambda: len(held("job")) == 4)

    slurm.head.run("sbatch -p urgent -w worker-1 -c 4 -o /dev/null --wrap true")
    slurm.wait_for(job, lambda: slurm.field(job, "Restarts") == "2")
    slurm.wait_for(job, lambda: slurm.field(job, "JobState") == "PENDING")
    assert slurm.output(job).count("Interrupted.") == 2
    for host in slurm.hosts:
        (host.home / "hold").unlink()

    for each in (neighbour, job):
        output = slurm.finish(each)
        assert table(output)["rows"][0]["columns"]["all"]["mean"] == 100
        assert "Traceback" not in output
    assert [note[1] for note in notes("neighbour")] == [1, 2, 3, 4, 5]
    assert Counter(note[1] for note in notes("job")) == {1: 2, 2: 2, 3: 6, 4: 2, 5: 2}


def test_torchrun_gets_several_gpus_on_each_node(slurm):
    metrics = r"--metric 'total=total (\d+)' --metric 'cards=cards (\d+)'"
    command = f"tqa run --seeds 2 --gpus-per-trial 2 {metrics} --workspace ranks --format json"
    program = "torchrun --nproc-per-node 2 ranks.py {seed}"
    output = slurm.finish(slurm.submit("-N 2 -c 2 --gpus-per-node 2", f"{command} -- {program}"))
    columns = table(output)["rows"][0]["columns"]
    assert (columns["total"]["mean"], columns["cards"]["mean"]) == (3, 2)


def test_nothing_of_the_jobs_is_left(slurm):
    deadline = time.monotonic() + 40  # a worker's fork server waits a while for another job
    while leftovers(slurm) and time.monotonic() < deadline:
        time.sleep(1)
    assert not leftovers(slurm)
