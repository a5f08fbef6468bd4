"""The embedded Ray, when one of its servers dies."""

import sys
from pathlib import Path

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
