"""A script that uses MLflow itself, and runs each of its jobs in a fork."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import mlflow
from sklearn.linear_model import LinearRegression

from tqa_lib.engine.tracking.capture import capturing, collect


def fit():
    LinearRegression().fit([[0], [1], [2]], [0, 2, 4])


def nothing():
    pass


def everything():
    for step in (2, 3):
        mlflow.log_metric("curve", 10 * step, step=step)
    mlflow.log_metric("loss", 3, step=0)
    mlflow.log_metric("loss/val", float("nan"))
    mlflow.log_params({"lr": 0.1})
    mlflow.set_tag("team", "x")
    mlflow.log_text("hello", "notes/a.txt")
    fit()
    for fold in range(2):
        with mlflow.start_run(run_name=f"fold{fold}", nested=True):
            mlflow.log_metric("acc", fold)
            mlflow.log_param("lr", fold)
            mlflow.log_text(str(fold), "fold.txt")
    mlflow.end_run()
    with mlflow.start_run(experiment_id=experiment.experiment_id):
        mlflow.log_metric("loss", 2, step=1)
    mlflow.set_experiment("another")
    child = multiprocessing.get_context("fork").Process(target=mlflow.log_metric, args=("child", 1))
    child.start()
    child.join()
    mlflow.log_metric("late", 1, synchronous=False)
    raise ValueError("it broke")


def killed():
    for step in range(3):
        mlflow.log_metric("curve", step, step=step)
    os.kill(os.getpid(), signal.SIGKILL)


def elsewhere():
    mlflow.set_tracking_uri(sys.argv[1])
    mlflow.start_run(run_name="elsewhere")


def attempt(job, name):
    with capturing(Path("captures", name)):
        job()


def fork(job, name=None):
    process = multiprocessing.get_context("fork").Process(
        target=attempt, args=(job, name or job.__name__)
    )
    process.start()
    return process


if __name__ == "__main__":
    mlflow.set_tracking_uri(sys.argv[1])
    experiment = mlflow.set_experiment("the script's")
    mlflow.sklearn.autolog(log_models=False, log_datasets=False)
    with mlflow.start_run(run_name="the script's") as run:
        fit()
        fork(killed, "everything").join()
        collect(Path("captures/everything"))
        for process in [fork(job) for job in (nothing, everything, elsewhere)]:
            process.join()
        assert mlflow.get_run(run.info.run_id).info.status == "RUNNING"
