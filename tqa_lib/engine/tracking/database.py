"""The workspace's own MLflow database: its address, and making it."""

import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote, urlparse

from filelock import FileLock

from tqa_lib.base.files import replacing
from tqa_lib.engine.store.workspace import Workspace


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy ends a path at `?`, and decodes `%20`."""
    return f"sqlite:///{quote(str(database))}"


def local_path(uri: str) -> Path:
    """Where artifacts on this machine are, which MLflow gives as a `file:` URI or as a path."""
    return Path(unquote(urlparse(uri).path) if uri.startswith("file:") else uri)


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(workspace.database)


def writing_lock(workspace: Workspace) -> FileLock:
    """Keeps two commands from making the same database, experiment or run."""
    return FileLock(workspace.store / "mlflow.lock")


def is_made(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0


def make(database: Path) -> None:
    """Whole or not at all: MLflow takes many steps, and cannot always go on from half of them.

    The caller holds the writing lock.
    """
    from tqa_lib.engine.tracking.client import MlflowClient

    if is_made(database):
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        made = Path(folder, database.name)
        MlflowClient(sqlite_uri(made)).search_experiments()
        # SQLite would play a deleted database's journal back into the new one.
        Path(f"{database}-journal").unlink(missing_ok=True)
        with replacing(database) as draft:
            shutil.copyfile(made, draft)
