"""A folder in which tests run real commands, as a user would."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
TQA = Path(sys.executable).with_name("tqa")
PATIENCE = 600


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.script = Path(shutil.copy(ROOT / "tests" / "toy.py", folder))
        self.env = {}
        self._started = []

    def start(self, *command, stdin=None, **env):
        """Start a program, or with flags alone the toy study."""
        if not command or str(command[0]).startswith("--"):
            command = (self.script, *command)
        if str(command[0]).endswith(".py"):
            command = (sys.executable, *command)
        process = psutil.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | self.env | env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == status, err
        assert "Traceback" not in err
        return out, err

    def run(self, *command, status=0, **env):
        return self.finish(self.start(*command, **env), status)

    def json(self, *command, status=0, **env):
        return json.loads(self.run(*command, "--format", "json", status=status, **env)[0])

    def trace(self, prefix):
        """What the toy model has noted."""
        file = self.folder / "trace.txt"
        lines = file.read_text().splitlines() if file.exists() else []
        return [line for line in lines if line.startswith(prefix)]

    def mlflow(self, uri=None):
        from mlflow import MlflowClient

        return MlflowClient(uri or f"sqlite:///{self.folder / 'mlflow.db'}")

    def runs(self, kind=None, uri=None):
        """MLflow's runs by name, each of which must be there once."""
        client = self.mlflow(uri)
        runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
        runs = [run for run in runs if kind in (None, run.data.tags.get("tqa.kind"))]
        by_name = {run.info.run_name: run for run in runs}
        assert len(by_name) == len(runs)
        return by_name

    def close(self):
        for process in self._started:
            with suppress(psutil.Error):
                process.kill()


def all_gone(processes):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


def means(table):
    return {row["key"]: row["columns"]["all"]["mean"] for row in table["rows"]}
