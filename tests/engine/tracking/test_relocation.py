import os
import shutil
import threading
from argparse import ArgumentParser
from pathlib import Path

import pytest

from tests.engine.tracking.store import Store
from tests.lab import free_port
from tqa_lib.cli.commands import ui
from tqa_lib.engine.tracking.database import local_path, sqlite_uri, writing_lock

ODD = "what? a%20b #é"


@pytest.mark.parametrize("name", ["what?", "a%20b", "a #é"])
def test_a_moved_workspace_keeps_its_artifacts_whatever_its_name(store_at, tmp_path, name):
    old = store_at(tmp_path / ODD)
    old.job("done", output={"w": "1"})
    old.job("begun", "running")
    old.mirror()
    moved = Store(old.workspace.root.rename(tmp_path / name))
    moved.job("begun", output={"w": "2"})
    moved.job("new", output={"w": "3"})
    moved.mirror()
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    for job, content in {"done": "1", "begun": "2", "new": "3"}.items():
        run_id = moved.runs()[job].info.run_id
        assert Path(moved.client.download_artifacts(run_id, "w")).read_text() == content


def test_a_copy_leaves_the_original_alone(store, tmp_path):
    store.job("a", "running")
    store.mirror()
    copy = Store(shutil.copytree(store.workspace.root, tmp_path / "copy"))
    for each, content in (store, "original"), (copy, "copy"):
        each.job(output={"w": content})
        each.mirror()
    assert (store.artifacts("a")["w"], copy.artifacts("a")["w"]) == ("original", "copy")


def test_a_database_that_workspaces_share_follows_only_the_one_that_moved(
    store, tmp_path, monkeypatch, store_at
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(store.workspace.database))
    for name in "ab":
        other = store_at(tmp_path / name)
        other.job(name, output={"w": name}, study=name)
        other.mirror()
    Store((tmp_path / "a").rename(tmp_path / "moved")).mirror("a")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    store.mirror("nothing")
    assert [store.artifacts(name)["w"] for name in "ab"] == ["a", "b"]


def test_an_experiment_that_the_script_made_keeps_its_artifacts_in_the_workspace(store):
    store.client.create_experiment("toy")
    store.job()
    store.mirror()
    assert local_path(store.runs()["a"].info.artifact_uri).is_relative_to(store.workspace.store)


def start_ui(root, monkeypatch):
    """Run `tqa ui` up to where it becomes MLflow's server, and return that server's command."""
    started = []
    monkeypatch.setattr(os, "execve", lambda _, command, __: started.extend(command))
    parser = ArgumentParser()
    ui.add_commands(parser.add_subparsers())
    args = parser.parse_args(["ui", "--workspace", str(root), "--port", str(free_port())])
    args.run(args)
    return started


def test_the_ui_finds_a_moved_workspaces_artifacts(store, tmp_path, monkeypatch):
    store.job(output={"w": "weights"})
    store.mirror()
    moved = Store(store.workspace.root.rename(tmp_path / ODD))
    assert sqlite_uri(moved.workspace.database) in start_ui(moved.workspace.root, monkeypatch)
    assert moved.artifacts("a")["w"] == "weights"
    assert list(tmp_path.iterdir()) == [moved.workspace.root]


def test_the_ui_waits_for_a_sweep_that_is_making_the_database(store, tmp_path, monkeypatch):
    store.job()
    store.mirror()
    made = store.workspace.database.rename(tmp_path / "made.db")
    with writing_lock(store.workspace):
        command = threading.Thread(target=start_ui, args=(store.workspace.root, monkeypatch))
        command.start()
        command.join(0.3)
        assert command.is_alive()
        made.rename(store.workspace.database)
        inode = store.workspace.database.stat().st_ino
    command.join()
    assert store.workspace.database.stat().st_ino == inode
