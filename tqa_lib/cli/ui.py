"""`tqa ui`: the MLflow UI on a workspace."""

import argparse
import os
import sys

from tqa_lib.cli import flags
from tqa_lib.errors import InputError


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser("ui", help="serve the MLflow UI, to this machine only")
    flags.add_workspace(parser)
    parser.add_argument("--port", type=int, default=5000, help="(default: 5000)")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    database = args.workspace / "mlflow.db"
    if not database.exists():
        raise InputError(f"there is no {database}. Run a sweep first, or give its --workspace.")
    print(f"MLflow will be at http://127.0.0.1:{args.port}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", f"sqlite:///{database}"]
    command += ["--host", "127.0.0.1", "--port", str(args.port), "--workers", "1"]
    # The job runner serves features that sweeps do not use, and costs several processes.
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, quiet | dict(os.environ))
