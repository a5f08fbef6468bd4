"""cluster-aws.yaml's node types under Ray's real autoscaler, with processes for instances."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config

from tests.cluster.cluster import table_in
from tests.cluster.hosts import HOME, Host
from tests.lab import ROOT

pytestmark = pytest.mark.cluster


@pytest.fixture
def host(tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    host = Host("head", tmp_path, tmp_path / "key", PYTHONPATH=HOME, RAY_AUTH_MODE="disabled")
    host.lend_packages("venv")
    shutil.copytree(ROOT / "tqa_lib", host.home / "tqa_lib")
    shutil.copytree(Path(__file__).with_name("probe"), host.home / "probe")
    shutil.copy(Path(__file__).with_name("scale_from_zero.sh"), host.home)
    (host.home / ".bashrc").write_text(f"PATH={HOME}/venv/bin:$PATH")
    host.boot(host)
    yield host
    host.halt()


def test_a_sweep_on_a_head_without_cpus_makes_a_gpu_worker_appear(host):
    launch = prepare_config(yaml.safe_load((ROOT / "cluster-aws.yaml").read_bytes()))
    kinds = launch["available_node_types"]
    kinds["ray.head.default"] = kinds.pop("head")  # the name that this provider gives its head
    launch |= {"head_node_type": "ray.head.default", "file_mounts": {}}
    launch["provider"] = {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }
    (host.home / "ray_bootstrap_config.yaml").write_text(json.dumps(launch))
    host.run("bash scale_from_zero.sh ~/ray_bootstrap_config.yaml")

    # These nodes share a disk, so they also stand for machines with a shared mount.
    flags = "--address auto --storage ~/mount --set label=cloud --format json"
    output = host.run(f"python probe/sweep.py {flags}")

    assert "up to 4 at a time" in output
    assert "Waiting for the autoscaler to launch a worker" in output
    assert table_in(output)["rows"][0]["columns"]["all"]["mean"] == 100
    assert [(epoch, gpu) for _, epoch, _, gpu in host.notes("cloud")] == [
        (epoch, 0) for epoch in (1, 2, 3, 4, 5)
    ]
    assert [file.read_text() for file in host.home.glob("mount/**/digits")] == ["712345"]
