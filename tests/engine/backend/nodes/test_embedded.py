"""The embedded Ray, when one of its servers is slow or dies."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tests.lab import all_gone

STUCK = """
import sys
from tqa_lib.engine.backend.nodes.embedded import EmbeddedRay

embedded = EmbeddedRay()
import ray
from tqa_lib.engine.backend.nodes.cluster import connect

connect(embedded.address(), embedded=True)
with embedded.watched(lambda: print("wound up", flush=True)):
    embedded.check()
    print(embedded.folder, flush=True)
    while True:
        ray.nodes()
"""


def test_a_driver_stuck_on_a_dead_gcs_winds_up_says_why_and_leaves_nothing(lab):
    driver = lab.start(sys.executable, "-c", STUCK)
    folder = driver.stdout.readline().strip()
    assert folder, driver.communicate()[1]
    processes = driver.children(recursive=True)
    next(process for process in processes if process.name() == "gcs_server").kill()

    out, err = driver.communicate(timeout=30)  # Ray itself gives up after 60 seconds
    assert (driver.returncode, out) == (2, "wound up\n")
    assert err == (
        "error: Ray's GCS process was killed, perhaps for lack of memory."
        " Finished results are kept; run the same command to go on.\n"
    )
    assert all_gone(processes)
    assert not Path(folder).exists()


STARTING = """
from tqa_lib.engine.backend.nodes.embedded import EmbeddedRay

embedded = EmbeddedRay()
import os, ray, time
from tqa_lib.engine.backend.nodes.cluster import connect

connect(embedded.address(), embedded=True)
task = ray.remote(runtime_env={"env_vars": {"ONE": "1"}})(lambda: os.nice(0))
print(ray.get(task.remote()) - os.nice(0), flush=True)
time.sleep(600)
"""


def descendant(driver, program):
    """As soon as it has begun."""
    while driver.poll() is None:
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                if any(word.endswith(program) for word in process.cmdline()[:3]):
                    return process
        time.sleep(0.01)
    raise AssertionError(driver.communicate()[1])


@pytest.mark.slow
def test_a_server_that_misses_rays_own_deadlines_is_waited_for(lab):
    def start_with_slow(program):
        driver = lab.start(sys.executable, "-c", STARTING)
        server = descendant(driver, program)
        server.suspend()
        time.sleep(40)  # the longest deadline is 30 seconds
        server.resume()
        niceness = driver.stdout.readline()
        assert server.is_running()  # and not replaced, which a busy machine would only repeat
        driver.kill()
        return niceness, driver.communicate()[1]

    programs = "/gcs_server", "/raylet", "/dashboard/agent.py", "/runtime_env/agent/main.py"
    with ThreadPoolExecutor(len(programs)) as pool:
        niceness, said = zip(*pool.map(start_with_slow, programs), strict=True)
    assert niceness == ("0\n",) * 4
    assert "Waiting for Ray, which is slow to start" in said[0]


JOINING = """
from tqa_lib.engine.backend.nodes.embedded import EmbeddedRay

embedded = EmbeddedRay()
import ray
from tqa_lib.engine.backend.nodes.cluster import connect

address = embedded.address()
print(flush=True)
input()
connect(address, embedded=True)
print(ray.get(ray.remote(lambda: "done").remote(), timeout=90))
"""


@pytest.mark.slow
def test_a_server_that_stalls_while_it_is_being_joined_is_waited_for(lab):
    def join(program, joiner):
        driver = lab.start(sys.executable, "-c", JOINING, stdin=PIPE)
        driver.stdout.readline()
        server = descendant(driver, program)
        if joiner == "driver":
            server.suspend()
        print(file=driver.stdin, flush=True)
        if joiner == "worker":
            descendant(driver, "/default_worker.py")
            server.suspend()
        time.sleep(40)
        with suppress(psutil.NoSuchProcess):
            server.resume()
        return driver.communicate()[0]

    with ThreadPoolExecutor() as pool:
        said = pool.map(join, ["/raylet", "/gcs_server"], ["driver", "worker"])
        assert list(said) == ["done\n"] * 2
