"""A laptop with a checkout, and the three machines that its cluster.yaml names."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tests.cluster.hosts import ADDRESSES, HOME, USER, Host
from tests.lab import ROOT, wait_until
from tqa_lib.engine.store.workspace import Workspace
from tqa_lib.qa.text.pipeline import find_pipeline

PIPELINE = "en_core_web_sm"
DATA = f"{HOME}/textbook"
FILLED_IN = {
    "head_ip: HEAD_IP": f"head_ip: {ADDRESSES['head']}",
    "WORKER_IP_1": ADDRESSES["worker-1"],
    "WORKER_IP_2": ADDRESSES["worker-2"],
    "SSH_USER": USER,
    "TQA_DATA=tqa": f"TQA_DATA={DATA}",
}

_SHIPPED = (
    ".gitignore", "README.md", "cluster", "cluster.yaml", "constraints.txt", "pyproject.toml",
    "sweeps", "tqa_lib",
)  # fmt: skip
# The real installation runs, and finds all that the project requires already there.
_OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_CONFIG_FILE": "/dev/null"}
# Ray would wait a minute before it believes that a worker or the head has gone.
_IMPATIENT = {
    "RAY_health_check_failure_threshold": "2",
    "RAY_gcs_rpc_server_reconnect_timeout_s": "20",
}
# Ray would start a Python for every CPU, and most of the CPUs here are never used.
_LEAN = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
# Keeps a worker from joining. The autoscaler's logins are interactive ones.
_GATE = "[[ $- != *i* ]] || while [[ -e ~/not-yet ]]; do sleep 1; done\n"


class Cluster:
    def __init__(self, folder):
        key = folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)

        def node(name, **resources):
            variables = {"RAY_OVERRIDE_RESOURCES": json.dumps(resources)}
            return Host(name, folder, key, **_OFFLINE, **_IMPATIENT, **_LEAN, **variables)

        self.laptop = Host("laptop", folder, key)
        self.head = node("head", CPU=1, GPU=0)
        # One CPU more than four trials need, so that only the GPU can be what limits them.
        self.workers = [node(name, CPU=5, GPU=1) for name in ("worker-1", "worker-2")]
        self.hosts = [self.laptop, self.head, *self.workers]
        self.workspace = self.head.home / "tqa-cluster/workspace"

        self.commit = self._check_out()
        for host in (self.head, *self.workers):
            host.lend_packages("tqa-cluster/venv")
        for host in (self.laptop, self.head):
            shutil.copytree(ROOT / "tqa_lib/qa/datasets/samples/tqa", host.home / "textbook")
            shutil.copytree(find_pipeline(PIPELINE), host.home / ".cache/tqa/pipelines" / PIPELINE)
        for worker in self.workers:
            (worker.home / ".bashrc").write_text(_GATE)
            (worker.home / "not-yet").touch()
        # The workers never get this study, except from the sweep that runs it.
        shutil.copytree(Path(__file__).with_name("probe"), self.head.home / "probe")

    def boot(self):
        for host in self.hosts:
            host.boot(self.laptop)

    def halt(self):
        for host in reversed(self.hosts):
            host.halt()

    def ray(self, arguments):
        return self.laptop.run(f"cd project; ray {arguments}")

    def on_head(self, command, status=0):
        """Run a command in the shipped project, in a shell of the head's."""
        return self.head.run(f"cd tqa-cluster/project; {command}", status)

    def nodes(self):
        """The addresses of Ray's living nodes."""
        token = "Authorization: Bearer $(cat .ray/auth_token)"
        answer = self.head.run(f'sleep 2; curl -sSf -H "{token}" 127.0.0.1:8265/api/v0/nodes')
        nodes = json.loads(answer)["data"]["result"]["result"]
        return sorted(node["node_ip"] for node in nodes if node["state"] == "ALIVE")

    def wait_for_workers(self):
        for worker in self.workers:
            (worker.home / "not-yet").unlink(missing_ok=True)
        wait_until(lambda: self.nodes() == [host.address for host in (self.head, *self.workers)])

    def detach(self, command):
        """Start a command as docs/cluster.md says to, and hang up as soon as it runs."""
        before = set(self.head.home.glob("tqa-cluster/logs/2*.log"))
        session = self.laptop.start(f"cd project; ray exec cluster.yaml 'tqa-detach {command}'")
        started = next(line for line in session.stdout if "safe to disconnect" in line)
        for process in [*session.children(recursive=True), session]:
            process.kill()
        self.laptop.run("pkill -x ssh || true")  # Ray's shared connection outlives its command
        session.communicate()
        (log,) = set(self.head.home.glob("tqa-cluster/logs/2*.log")) - before
        return Detached(self.head, log, int(re.search(r"kill (\d+)", started)[1]))

    def jobs(self, study):
        """The folder and the record of each of a study's jobs in the head's workspace."""
        found = Workspace(self.workspace).records()
        return [(folder, record) for folder, record in found if record.study == study]

    def _check_out(self):
        project = self.laptop.home / "project"
        project.mkdir()
        for name in _SHIPPED:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                ROOT / name, project / name
            )
        text = (project / "cluster.yaml").read_text()
        for blank, value in FILLED_IN.items():
            assert text.count(blank) == 1
            text = text.replace(blank, value)
        (project / "cluster.yaml").write_text(text)
        self.laptop.lend_packages("project/.venv")
        bashrc = f"export PATH={HOME}/project/.venv/bin:$PATH PYTHONPATH={HOME}/project\n"
        (self.laptop.home / ".bashrc").write_text(bashrc)
        git = ["git", "-C", project, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Fill in the cluster"]):
            subprocess.run([*git, *arguments], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


class Detached:
    """A command on the head that no session is attached to."""

    def __init__(self, head, log, pid):
        self._process = Path(f"/proc/{head.pid}/root/proc/{pid}")
        self._log = log

    def is_running(self):
        return self._process.exists()

    def output(self):
        return self._log.read_text()

    def wait_until(self, condition):
        wait_until(lambda: condition() or not self.is_running())
        assert condition(), self.output()

    def table(self):
        """Wait for the end of a sweep that was given `--format json`."""
        wait_until(lambda: not self.is_running())
        return table_in(self.output())


def table_in(output):
    """The JSON with which a sweep's output ends."""
    start = re.search(r"^\{", output, re.MULTILINE)
    assert start, output
    return json.loads(output[start.start() :])
