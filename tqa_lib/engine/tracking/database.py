"""The workspace's own MLflow database: its address, making it, and which runs it has."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import quote, unquote, urlparse

from filelock import FileLock

from tqa_lib.base.cache import cache_home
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


def is_served(uri: str) -> bool:
    """Whether a service keeps the artifacts. A bare database or folder leaves that to us."""
    scheme = urlparse(uri).scheme.partition("+")[0]
    is_bare = scheme in ("", "file", "mssql", "mysql", "postgresql", "sqlite")
    return uri.startswith("databricks") or not is_bare


def is_in_use(workspace: Workspace) -> bool:
    """Whether runs go to the workspace's own database."""
    return tracking_uri(workspace) == sqlite_uri(workspace.database)


def writing_lock(workspace: Workspace) -> FileLock:
    """Keeps two commands from making the same database, experiment or run."""
    return FileLock(workspace.store / "mlflow.lock")


def is_made(database: Path) -> bool:
    return database.exists() and database.stat().st_size > 0


def empty() -> Path:
    """Where the cache keeps a database without runs."""
    return cache_home() / "mlflow" / f"empty-{metadata.version('mlflow')}.db"


def make(database: Path) -> None:
    """Whole or not at all: MLflow takes many steps, and cannot always go on from half of them.

    Those steps take seconds, so the cache keeps an empty database to copy. The caller holds the
    writing lock.
    """
    if is_made(database):
        return
    # SQLite would play a deleted database's journal back into the new one.
    Path(f"{database}-journal").unlink(missing_ok=True)
    with replacing(database) as draft:
        if is_made(empty()):
            shutil.copyfile(empty(), draft)
        else:
            _make_empty(draft)
            with suppress(OSError), replacing(empty()) as copy:  # the cache may be read-only
                shutil.copyfile(draft, copy)
        with closing(sqlite3.connect(draft)) as connection, connection:
            # MLflow puts those of its experiment "Default" below the folder in which it was run.
            artifacts = (database.parent / "mlruns" / "0").as_uri()
            connection.execute("UPDATE experiments SET artifact_location = ?", [artifacts])


def active_runs(database: Path) -> set[str]:
    """The ids of the runs that are not deleted. Asking MLflow would take seconds to import it."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            found = connection.execute("SELECT run_uuid FROM runs WHERE lifecycle_stage = 'active'")
            return {run_id for (run_id,) in found}
    except sqlite3.Error:  # whoever goes on to write to it is told what is wrong
        return set()


def _make_empty(target: Path) -> None:
    from tqa_lib.engine.tracking.client import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        made = Path(folder, "mlflow.db")
        MlflowClient(sqlite_uri(made)).search_experiments()
        shutil.copyfile(made, target)
