"""The cluster files and their scripts, as far as they can be checked without machines."""

import os
import re
import subprocess

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from tests.lab import ROOT
from tqa_lib.engine.backend.remotes import SweepFiles

FILES = ["cluster.yaml", "cluster-aws.yaml"]


def launch_file(name):
    return prepare_config(yaml.safe_load((ROOT / name).read_bytes()))


def shell(command, home):
    environment = {"HOME": str(home), "PATH": os.defpath}
    return subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "tqa-cluster/project").mkdir(parents=True)
    (tmp_path / "tqa-cluster/project/cluster").symlink_to(ROOT / "cluster")
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_the_file_passes_rays_schema_and_asks_for_a_token(name):
    launch = launch_file(name)
    validate_config(launch)
    assert launch["auth_mode"] == "token"


@pytest.mark.parametrize("name", FILES)
def test_the_scripts_that_it_calls_can_be_run(name):
    scripts = set(re.findall(r"~/tqa-cluster/project/(\S+)", (ROOT / name).read_text()))
    assert len(scripts) == 3
    assert all(os.access(ROOT / script, os.X_OK) for script in scripts)


@pytest.mark.parametrize("name", FILES)
def test_the_heads_shells_get_the_cluster_and_the_official_data(name, home):
    (home / ".bashrc").write_text("MINE=kept")  # without a final newline
    for _ in range(2):
        assert shell(launch_file(name)["head_setup_commands"][-1], home).returncode == 0
    seen = shell(". ~/.bashrc; echo $MINE; printenv RAY_ADDRESS TQA_DATA TQA_WORKSPACE", home)
    assert seen.stdout.split() == ["kept", "auto", "tqa", f"{home}/tqa-cluster/workspace"]
    assert len((home / ".bashrc").read_text().splitlines()) == 2


def test_the_head_knows_a_running_sweep_by_the_class_of_its_actor():
    (looked_for,) = re.findall(r"\^ray::(\w+)", (ROOT / "cluster/node.sh").read_text())
    assert looked_for == SweepFiles.__name__  # Ray titles an actor's process so


def test_a_value_in_the_heads_environment_stays_text(home):
    value = "/data/my books; $(touch ~/ran)=x"
    shell(f"~/tqa-cluster/project/cluster/set-env.sh 'TQA_DATA={value}'", home)
    assert shell(". ~/.bashrc; printenv TQA_DATA", home).stdout == f"{value}\n"
    assert not (home / "ran").exists()


def test_a_detached_command_is_logged_and_its_exit_status_is_passed_on(home):
    done = shell(f"{ROOT}/cluster/bin/tqa-detach sh -c 'pwd; echo oh >&2; exit 3'", home)
    (log,) = home.glob("tqa-cluster/logs/*.log")
    assert log.read_text() == f"{home}/tqa-cluster/project\noh\n"
    assert done.stdout.endswith(log.read_text())
    assert done.returncode == 3


def test_an_old_python_is_refused_before_an_environment_is_made(home):
    for name in ("pyproject.toml", "constraints.txt"):
        (home / "tqa-cluster/project" / name).touch()
    done = shell("PYTHON=false ~/tqa-cluster/project/cluster/install.sh", home)
    assert done.returncode == 1
    assert "not Python 3.11 or later" in done.stderr
    assert not (home / "tqa-cluster/venv").exists()


def test_aws_has_a_cpu_head_that_keeps_its_disk_and_spot_gpu_workers_from_zero():
    launch = launch_file("cluster-aws.yaml")
    head, worker = launch["available_node_types"].values()
    assert head["resources"] == {"CPU": 0}
    assert launch["provider"]["cache_stopped_nodes"]
    assert not head["node_config"]["BlockDeviceMappings"][0]["Ebs"]["DeleteOnTermination"]
    assert (worker["min_workers"], worker["resources"]["GPU"]) == (0, 1)
    assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
