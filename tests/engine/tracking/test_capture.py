import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.tracking.store import Store
from tqa_lib.engine.tracking.captured import Captured
from tqa_lib.engine.tracking.database import sqlite_uri


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def scripts_store(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("store")
    shutil.copy(empty_database, folder)
    store = Store(folder)
    store.client.create_experiment("the script's", (folder / "files").as_uri())
    return store


@pytest.fixture(scope="module")
def captures(tmp_path_factory, scripts_store):
    folder = tmp_path_factory.mktemp("user") / "what? a%20b"
    folder.mkdir()
    script = Path(__file__).with_name("script.py")
    printed = python(folder, script, sqlite_uri(scripts_store.workspace.database))
    assert printed.count("Traceback") == 1 and "ValueError: it broke" in printed, printed
    return folder / "captures"


def curves(folder):
    metrics = Captured.read(folder).metrics
    return {name: [(point.step, point.value) for point in metrics[name]] for name in metrics}


def test_all_runs_of_a_job_become_one(captures):
    folder = captures / "everything"
    captured, metrics = Captured.read(folder), curves(folder)
    assert metrics["loss"] == [(0, 3), (1, 2)]
    assert metrics["child"] == metrics["late"] == metrics["training_score"] == [(0, 1)]
    assert math.isnan(metrics["loss/val"][0][1])
    assert (metrics["fold0/acc"], metrics["fold1/acc"]) == ([(0, 0)], [(0, 1)])
    params = {"lr": "0.1", "fold0/lr": "0", "fold1/lr": "1", "fit_intercept": "True"}
    assert captured.params.items() >= params.items()
    assert captured.tags["team"] == "x"
    assert (folder / "artifacts/notes/a.txt").read_text() == "hello"
    assert (folder / "artifacts/fold1/fold.txt").read_text() == "1"
    assert {path.name for path in folder.iterdir()} == {"logged.json", "artifacts"}


def test_a_resumed_job_continues_what_it_logged_before_it_was_killed(captures):
    assert curves(captures / "everything")["curve"] == [(0, 0), (1, 1), (2, 20), (3, 30)]


def test_nothing_is_left_anywhere_else(captures):
    assert {path.name for path in captures.iterdir()} == {"everything"}
    assert list(captures.parent.iterdir()) == [captures]
    assert list(captures.parents[1].iterdir()) == [captures.parent]


def test_only_a_job_that_chooses_the_scripts_store_writes_to_it(captures, scripts_store):
    runs = scripts_store.runs()
    assert {name: run.info.status for name, run in runs.items()} == {
        "the script's": "FINISHED",
        "elsewhere": "FINISHED",
    }
    assert "loss" not in runs["the script's"].data.metrics


def test_mlflow_is_imported_only_by_a_job_that_uses_it(tmp_path):
    code = """if True:
        import sys
        from pathlib import Path
        from tqa_lib.engine.tracking.capture import capturing

        with capturing(Path("unused")):
            pass
        assert "mlflow" not in sys.modules
        with capturing(Path("used")):
            import mlflow

            mlflow.set_experiment("mine")
            with mlflow.start_run():
                mlflow.log_metric("acc", 1)
            Path("weights").write_text("w")
            mlflow.log_artifact("weights")
            run_id = mlflow.active_run().info.run_id
            model = mlflow.initialize_logged_model("model", source_run_id=run_id)
            mlflow.MlflowClient().log_model_artifact(model.model_id, "weights")
    """
    python(tmp_path, "-c", code)
    assert {path.name for path in tmp_path.iterdir()} == {"used", "weights"}
    assert curves(tmp_path / "used") == {"acc": [(0, 1)]}
    assert (tmp_path / "used/artifacts/weights").read_text() == "w"
    assert (tmp_path / "used/artifacts/model/weights").read_text() == "w"
