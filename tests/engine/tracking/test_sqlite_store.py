"""Writing the workspace's database with SQL gives what MLflow's client would have written."""

import math
import re
import sqlite3
from contextlib import closing

from tqa_lib.engine.tracking.captured import Point
from tqa_lib.engine.tracking.stores.client_store import ClientStore
from tqa_lib.engine.tracking.stores.run_store import DataInput
from tqa_lib.engine.tracking.stores.sqlite_store import SqliteStore, has_known_tables

VALUES = [(0, 1.5, 5), (2, math.nan, 6), (2, -math.inf, 4), (1, 9.0, 7), (0, 1.5, 5)]


def exercise(store):
    with store.opened():
        store.check()
        store.create_experiment("é'x", "file:///a%20b/artifacts", {"kind": "k"})
        home = store.experiment("é'x").id
        runs = [store.create_run(home, f"run {n}", n + 1, {"row": str(n)}).id for n in range(3)]
        for number, run in enumerate(runs):
            points = [("a/b", Point(*each)) for each in VALUES[number:]]
            store.log(run, points[:2], {"p": "'; --"}, {"t": "old", "long": "x" * 9000})
            store.log(run, points[2:], {}, {"t": "new"})
            store.log_data(run, [DataInput("d", "1", "{}", split) for split in ("val", "test")])
        store.set_status(runs[0], "FINISHED", 77)
        store.set_status(runs[1], "KILLED", None)
        store.set_status(runs[1], "RUNNING", None)
        store.delete_tag(runs[1], "row")
        store.delete_run(runs[2])
        store.tag_runs("late", dict.fromkeys([*runs, "0" * 32], "v"))
        tagged = store.tagged([home], "late"), store.tagged([home], "row", "0")
        found = [vars(store.run(run)) for run in runs]
        curve = sorted(map(repr, store.history(runs[0], "a/b")))
        facts = [sorted(map(runs.index, each)) for each in tagged], curve, store.run("0" * 32)
        return anonymous([facts, [{k: ordered(v) for k, v in run.items()} for run in found]])


def ordered(value):
    return sorted(value.items()) if isinstance(value, dict) else value


def anonymous(value):
    return re.sub(r"\b([0-9a-f]{32}|1\d{12})\b", "_", repr(value))


def tables(database):
    with closing(sqlite3.connect(database)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: sorted(map(anonymous, connection.execute(f"SELECT * FROM {name}")))
            for (name,) in names
        }


def test_both_leave_the_same_rows_and_read_the_same(store_at, tmp_path):
    own, theirs = (store_at(tmp_path / name).workspace.database for name in ("own", "theirs"))
    assert has_known_tables(own)
    assert exercise(SqliteStore(own)) == exercise(ClientStore(f"sqlite:///{theirs}"))
    assert tables(own) == tables(theirs)
    assert len(tables(own)["metrics"]) == 11


def test_a_deleted_experiment_is_restored_with_its_runs(store):
    store.job("a")
    store.mirror()
    store.client.delete_experiment(store.runs()["a"].info.experiment_id)
    store.job("b")
    store.mirror()
    assert set(store.runs()) == {"a", "b"}
