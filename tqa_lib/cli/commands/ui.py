"""`tqa ui`: the MLflow UI on a workspace."""

import argparse
import os
import sys

from tqa_lib.base.errors import InputError
from tqa_lib.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser("ui", help="serve the MLflow UI, to this machine only")
    flags.add_workspace(parser)
    parser.add_argument("--port", type=int, default=5000, help="(default: 5000)")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from tqa_lib.base.progress import console
    from tqa_lib.engine.store.workspace import Workspace
    from tqa_lib.engine.tracking import database, relocation
    from tqa_lib.engine.tracking.mirror import Mirror

    workspace = Workspace(args.workspace)
    if not workspace.root.exists():
        raise InputError(
            f"there is no {workspace.database}. Run a sweep first, or give its --workspace."
        )
    if not database.is_made(workspace.database):
        with database.writing_lock(workspace):
            database.make(workspace.database)
        console.print(f"{workspace.database} has no runs yet. A sweep in this workspace fills it.")
    relocation.try_to_relocate(workspace)
    records = [record for _, record in workspace.records()]
    if any(record.status == "running" for record in records):  # their sweep may have been killed
        workspace.release_abandoned(records)
        Mirror(workspace).flush()
    uri, site = database.sqlite_uri(workspace.database), f"http://127.0.0.1:{args.port}"
    links = [f"  {name}: {site}{page}" for name, page in _run_pages(uri).items()]
    print(f"MLflow will be at {site}", *links, sep="\n", flush=True)
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", uri]
    command += ["--host", "127.0.0.1", "--port", str(args.port), "--workers", "1"]
    command += ["--uvicorn-opts=--no-access-log"]  # it would scroll the links away
    # The job runner serves features that sweeps do not use, and costs several processes.
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, quiet | dict(os.environ))


def _run_pages(uri: str) -> dict[str, str]:
    """For each experiment, the path of the UI's page that lists its runs.

    The UI starts in its GenAI mode, in which an experiment opens on a page without any runs.
    """
    from tqa_lib.engine.tracking.client import MlflowClient

    return {
        each.name: f"/#/experiments/{each.experiment_id}/runs?workflowType=machine_learning"
        for each in MlflowClient(uri).search_experiments(order_by=["name"])
        if each.name != "Default"
    }
