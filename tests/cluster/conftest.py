import os
import shutil

import pytest

from tests.cluster.cluster import Cluster

collect_ignore = ["probe"]  # it is run on the hosts

_PROGRAMS = ("curl", "git", "ip", "nsenter", "pgrep", "rsync", "ss", "ssh", "sshd", "weed")


@pytest.fixture(scope="session")
def launched(tmp_path_factory):
    """The cluster just after `ray up`, with its workers kept from joining."""
    missing = [program for program in _PROGRAMS if not shutil.which(program)]
    if missing or os.geteuid():
        needs = ", ".join(missing) or "root"
        pytest.fail(f"the cluster tests need {needs}: see docs/design.md", pytrace=False)
    cluster = Cluster(tmp_path_factory.mktemp("hosts"))
    try:
        cluster.boot()
        cluster.ray("up -y cluster.yaml")
        yield cluster
    finally:
        cluster.halt()


@pytest.fixture
def cluster(launched):
    """The cluster once all its workers have joined."""
    launched.wait_for_workers()
    yield launched
    for worker in launched.workers:
        (worker.home / "hold").unlink(missing_ok=True)
