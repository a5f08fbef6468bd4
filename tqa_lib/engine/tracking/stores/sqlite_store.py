"""The workspace's own MLflow database, written with SQL.

MLflow's client takes seconds to import, and commits a dozen times for a run. This writes the same
rows in one transaction. It knows one revision of MLflow's tables, and a database of any other is
left to the client. A test compares the two, table by table.
"""

import math
import sqlite3
import sys
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from tqa_lib.engine.tracking.captured import Point
from tqa_lib.engine.tracking.database import sqlite_uri
from tqa_lib.engine.tracking.stores.run_store import DataInput, Experiment, StoredRun

REVISION = "f4a9b2c7d1e6"
_TAG_LENGTH = 8000
_LATEST = """
    INSERT INTO latest_metrics (run_uuid, key, step, timestamp, value, is_nan)
    VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key, run_uuid) DO UPDATE
    SET step = excluded.step, timestamp = excluded.timestamp, value = excluded.value,
        is_nan = excluded.is_nan
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)
"""
_TAG = """
    INSERT OR REPLACE INTO tags (run_uuid, key, value)
    SELECT run_uuid, ?2, ?3 FROM runs WHERE run_uuid = ?1 AND lifecycle_stage = 'active'
"""


def has_known_tables(database: Path) -> bool:
    with suppress(sqlite3.Error), closing(_connect(database, "ro")) as connection:
        found = connection.execute("SELECT version_num FROM alembic_version").fetchall()
        return found == [(REVISION,)]
    return False


class SqliteStore:
    def __init__(self, database: Path) -> None:
        self.uri, self._database = sqlite_uri(database), database
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._connection = _connect(self._database, "rw")
        try:
            yield
        except Exception:
            self.commit()  # as the client has, up to the call that failed
            raise
        else:
            self.commit()
        finally:
            self._connection.close()
            self._connection = None

    def commit(self) -> None:
        self._sql.commit()

    def check(self) -> None:
        """A database that is locked or read-only can still be read."""
        self._sql.execute("UPDATE alembic_version SET version_num = version_num")
        self.commit()

    def experiment(self, name: str) -> Experiment | None:
        found = self._sql.execute(
            "SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments"
            " WHERE name = ? AND workspace = 'default'",
            [name],
        ).fetchone()
        return found and Experiment(str(found[0]), found[1], found[2] == "active")

    def create_experiment(self, name: str, artifacts: str | None, tags: Mapping[str, str]) -> None:
        number = self._insert(
            "experiments",
            name=name,
            artifact_location=artifacts,
            lifecycle_stage="active",
            creation_time=(now := _now()),
            last_update_time=now,
        )
        for key, value in tags.items():
            self._insert("experiment_tags", experiment_id=number, key=key, value=value)

    def restore_experiment(self, experiment_id: str) -> None:
        restored = "SET lifecycle_stage = 'active', {} = ? WHERE experiment_id = ?"
        self._sql.execute(
            f"UPDATE experiments {restored.format('last_update_time')}", [_now(), experiment_id]
        )
        self._sql.execute(f"UPDATE runs {restored.format('deleted_time')}", [None, experiment_id])

    def run(self, run_id: str) -> StoredRun | None:
        columns = "experiment_id, artifact_uri, status, end_time, lifecycle_stage"
        if not (found := self._of_run(run_id, "runs", columns)):
            return None
        experiment, artifacts, status, end_time, stage = found[0]
        latest = self._of_run(run_id, "latest_metrics", "key, value, is_nan")
        inputs = self._sql.execute(
            "SELECT 1 FROM inputs"
            " WHERE destination_type = 'RUN' AND destination_id = ? AND source_type = 'DATASET'",
            [run_id],
        )
        return StoredRun(
            run_id,
            str(experiment),
            artifacts,
            status,
            end_time,
            is_active=stage == "active",
            tags=dict(self._of_run(run_id, "tags", "key, value")),
            params=dict(self._of_run(run_id, "params", "key, value")),
            latest={key: math.nan if is_nan else value for key, value, is_nan in latest},
            has_data=bool(inputs.fetchall()),
        )

    def create_run(
        self, experiment_id: str, name: str, start_time: int, tags: Mapping[str, str]
    ) -> StoredRun:
        home = self._sql.execute(
            "SELECT artifact_location FROM experiments"
            " WHERE experiment_id = ? AND lifecycle_stage = 'active'",
            [experiment_id],
        ).fetchone()
        if not home:
            raise LookupError(f"its experiment {experiment_id} has been deleted")
        run_id, tags = uuid.uuid4().hex, {**tags, "mlflow.runName": name}
        artifacts = f"{home[0].rstrip('/')}/{run_id}/artifacts"
        self._insert(
            "runs",
            run_uuid=run_id,
            experiment_id=experiment_id,
            name=name,
            artifact_uri=artifacts,
            status="RUNNING",
            start_time=start_time,
            lifecycle_stage="active",
            user_id=tags.get("mlflow.user", "unknown"),
            source_type="UNKNOWN",
            **dict.fromkeys(["source_name", "source_version", "entry_point_name"], ""),
        )
        self.log(run_id, [], {}, tags)
        return StoredRun(run_id, experiment_id, artifacts, "RUNNING", tags=tags)

    def delete_run(self, run_id: str) -> None:
        self._sql.execute(
            "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?",
            [_now(), run_id],
        )

    def set_status(self, run_id: str, status: str, end_time: int | None) -> None:
        self._experiment_of(run_id)
        self._sql.execute(
            "UPDATE runs SET status = ?, end_time = coalesce(?, end_time) WHERE run_uuid = ?",
            [status, None if status == "RUNNING" else end_time or _now(), run_id],
        )

    def log(
        self,
        run_id: str,
        metrics: Sequence[tuple[str, Point]],
        params: Mapping[str, str],
        tags: Mapping[str, str],
    ) -> None:
        self._experiment_of(run_id)
        points = [(run_id, name, p.step, p.time, *_stored(p.value)) for name, p in metrics]
        self._sql.executemany(
            "INSERT OR IGNORE INTO metrics (run_uuid, key, step, timestamp, value, is_nan)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            points,
        )
        self._sql.executemany(_LATEST, points)
        self._sql.executemany(
            "INSERT INTO params (run_uuid, key, value) VALUES (?, ?, ?)",
            [(run_id, *pair) for pair in params.items()],
        )
        self._sql.executemany(_TAG, [(run_id, k, v[:_TAG_LENGTH]) for k, v in tags.items()])

    def log_data(self, run_id: str, inputs: Sequence[DataInput]) -> None:
        experiment = self._experiment_of(run_id)
        for each in {(each.name, each.digest): each for each in reversed(inputs)}.values():
            known = self._sql.execute(
                "SELECT dataset_uuid FROM datasets"
                " WHERE experiment_id = ? AND name = ? AND digest = ?",
                [experiment, each.name, each.digest],
            ).fetchone()
            dataset, use = known[0] if known else uuid.uuid4().hex, uuid.uuid4().hex
            if not known:
                self._insert(
                    "datasets",
                    dataset_uuid=dataset,
                    experiment_id=experiment,
                    name=each.name,
                    digest=each.digest,
                    dataset_source_type="local",
                    dataset_source=each.source,
                )
            self._insert(
                "inputs",
                input_uuid=use,
                source_type="DATASET",
                source_id=dataset,
                destination_type="RUN",
                destination_id=run_id,
            )
            self._insert(
                "input_tags", input_uuid=use, name="mlflow.data.context", value=each.context
            )

    def history(self, run_id: str, metric: str) -> list[Point]:
        found = self._sql.execute(
            "SELECT step, value, timestamp, is_nan FROM metrics WHERE run_uuid = ? AND key = ?",
            [run_id, metric],
        )
        return [Point(step, math.nan if is_nan else value, at) for step, value, at, is_nan in found]

    def tagged(self, experiments: Collection[str], tag: str, value: str = "") -> dict[str, str]:
        found = self._sql.execute(
            "SELECT run_uuid, value, experiment_id FROM tags JOIN runs USING (run_uuid)"
            " WHERE key = ?1 AND ?2 IN ('', value) AND lifecycle_stage = 'active'",
            [tag, value],
        )
        return {run_id: given for run_id, given, home in found if str(home) in experiments}

    def tag_runs(self, tag: str, values: Mapping[str, str]) -> None:
        self._sql.executemany(_TAG, [(run_id, tag, value) for run_id, value in values.items()])

    def delete_tag(self, run_id: str, tag: str) -> None:
        self._sql.execute("DELETE FROM tags WHERE run_uuid = ? AND key = ?", [run_id, tag])

    @property
    def _sql(self) -> sqlite3.Connection:
        assert self._connection
        return self._connection

    def _insert(self, table: str, **row: object) -> int | None:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._sql.execute(statement, [*row.values()]).lastrowid

    def _of_run(self, run_id: str, table: str, columns: str) -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE run_uuid = ?"
        return self._sql.execute(query, [run_id]).fetchall()

    def _experiment_of(self, run_id: str) -> int:
        """It raises for a deleted run."""
        found = self._of_run(run_id, "runs", "experiment_id, lifecycle_stage")
        if not found or found[0][1] != "active":
            raise LookupError(f"the run {run_id} has been deleted")
        return int(found[0][0])


def _connect(database: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.as_uri()}?mode={mode}", timeout=20, uri=True)


def _stored(value: float) -> tuple[float, bool]:
    """A value as MLflow's tables hold it, and whether it is NaN."""
    if math.isnan(value):
        return 0, True
    return max(-sys.float_info.max, min(value, sys.float_info.max)), False


def _now() -> int:
    return int(time.time() * 1000)
