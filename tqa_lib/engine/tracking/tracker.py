"""Writing to MLflow. Every step can be repeated after a crash without making a duplicate."""

import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tqa_lib.base.files import replacing
from tqa_lib.engine.store.mlflow_links import Receipts, Summary, stamp, tracking_uri
from tqa_lib.engine.store.records import Record
from tqa_lib.engine.store.workspace import Folder, Workspace

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# The mirror retries by itself. MLflow's own retries would hold it up for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run, RunTag

logging.getLogger("mlflow").setLevel(logging.ERROR)
# It prints the traceback of each database error, which it then raises too.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)

# Tells MLflow that an experiment holds training runs, not traces of language-model calls.
_TRAINING_EXPERIMENT = {"mlflow.experimentKind": "custom_model_development"}

_STATUS = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "failed": "FAILED",
    "pruned": "KILLED",
    "interrupted": "KILLED",
}


def run_pages(uri: str) -> dict[str, str]:
    """For each experiment, the path of the UI's page that lists its runs.

    The UI starts in its GenAI mode, in which an experiment opens on a page without any runs.
    """
    return {
        each.name: f"/#/experiments/{each.experiment_id}/runs?workflowType=machine_learning"
        for each in MlflowClient(uri).search_experiments(order_by=["name"])
        if each.name != "Default"
    }


class Tracker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._uri = tracking_uri(workspace)
        if self._uri == f"sqlite:///{workspace.database}" and not workspace.database.exists():
            _create_database(workspace.database)
        self._client = MlflowClient(self._uri)
        self._experiments: dict[str, str] = {}

    def sync_job(self, folder: Folder) -> None:
        """Make a job's run say what the workspace says."""
        if not (record := folder.record()):
            return
        result = folder.result()
        status = "finished" if result else record.status
        state = stamp(record, status)
        run = self._run(folder.path, record.study, record.name, record.started)
        run_id, tags = run.info.run_id, run.data.tags
        if tags.get("tqa.state") != state:
            logged = int(tags.get("tqa.epochs", 0))
            history = result.history if result else record.history
            metrics = [
                Metric(_key(name), value, _ms(epoch.time), epoch.number)
                for epoch in history
                if epoch.number > logged
                for name, value in epoch.metrics.items()
            ]
            if result:
                figures = {**result.metrics, "seconds": result.seconds, **_scores(folder, record)}
                metrics += [Metric(_key(k), v, _ms(result.ended), 0) for k, v in figures.items()]
                self._log_result(run_id, folder)
            elif record.details:
                self._client.log_text(run_id, record.details, "error.txt")
            news = {
                **({} if "tqa.state" in tags else _description(record)),
                **({"tqa.hardware": result.hardware, "tqa.host": result.host} if result else {}),
                "tqa.status": status,
                "tqa.epochs": max([logged, *(epoch.number for epoch in history)]),
            }
            if record.error or "tqa.error" in tags:
                news["tqa.error"] = "" if result else record.error
            params = {} if run.data.params else {**record.config, **_setting(record)}
            self._log(run_id, metrics, params, news)
            if status != "running":
                self._client.set_terminated(run_id, _STATUS[status], result and _ms(result.ended))
            elif run.info.status != "RUNNING":
                self._client.update_run(run_id, "RUNNING")
            self._client.set_tag(run_id, "tqa.state", state)
        Receipts(folder.path).write(run_id, state)

    def sync_summary(self, summary: Summary) -> None:
        """Make the run of a sweep or search hold its current tables and figures."""
        run = self._run(summary.place, summary.study, summary.name, time.time())
        run_id = run.info.run_id
        if run.data.tags.get("tqa.state") != summary.state:
            with tempfile.TemporaryDirectory() as folder:
                summary.write(Path(folder))
                self._client.log_artifacts(run_id, folder)
            now = _ms(time.time())
            metrics = [Metric(_key(k), v, now, 0) for k, v in summary.metrics.items()]
            tags = {"tqa.kind": summary.kind, "tqa.study": summary.study, **summary.tags}
            self._log(run_id, metrics, {}, tags)
            self._client.set_terminated(run_id, "FAILED" if summary.failed else "FINISHED")
            self._client.set_tag(run_id, "tqa.state", summary.state)
        Receipts(summary.place).write(run_id, summary.state)

    def _run(self, place: Path, study: str, name: str, started: float) -> Run:
        """The one run that mirrors a folder, made if there is none."""
        receipts = Receipts(place)
        if receipt := receipts.read():
            if run := receipt.run_id and self._get_run(receipt.run_id):
                return run
            # A run may have been made just before a crash, or by a request that timed out.
            ours = f"tags.`tqa.identity` = '{place.name}'"
            for run in self._client.search_runs([self._experiment(study)], ours, max_results=1):
                return run
        receipts.write(None, "")
        tags = {"tqa.identity": place.name}
        return self._client.create_run(self._experiment(study), _ms(started), tags, name[:250])

    def _get_run(self, run_id: str) -> Run | None:
        try:
            run = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run.info.lifecycle_stage == "active" else None

    def _experiment(self, name: str) -> str:
        if name not in self._experiments:
            experiment = self._client.get_experiment_by_name(name)
            if not experiment:
                served = self._uri.startswith(("http", "databricks"))
                artifacts = None if served else (self._workspace.store / "artifacts").as_uri()
                self._client.create_experiment(name, artifacts, _TRAINING_EXPERIMENT)
                experiment = self._client.get_experiment_by_name(name)
            if experiment.lifecycle_stage != "active":
                self._client.restore_experiment(experiment.experiment_id)
            self._experiments[name] = experiment.experiment_id
        return self._experiments[name]

    def _log_result(self, run_id: str, folder: Folder) -> None:
        if folder.output.is_dir() and any(folder.output.iterdir()):
            self._client.log_artifacts(run_id, str(folder.output))
        for name in ("outcomes.json", "log.txt"):
            if (file := folder.output.with_name(name)).exists():
                self._client.log_artifact(run_id, str(file))

    def _log(
        self, run_id: str, metrics: list[Metric], params: Mapping[str, Any], tags: Mapping[str, Any]
    ) -> None:
        self._client.log_batch(
            run_id,
            metrics,
            [Param(_key(name), str(value)) for name, value in params.items()],
            [RunTag(name, str(value)) for name, value in tags.items()],
        )


def _create_database(path: Path) -> None:
    """Whole or not at all: MLflow takes many steps, and cannot always go on from half of them."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        made = Path(folder, path.name)
        MlflowClient(f"sqlite:///{made}").search_experiments()
        with replacing(path) as draft:
            shutil.copyfile(made, draft)


def _setting(record: Record) -> dict[str, Any]:
    return {"seed": record.seed, "data": record.data.name, "split": record.data.split}


def _description(record: Record) -> dict[str, str]:
    return {
        "tqa.kind": "stage" if record.stage else "trial",
        "tqa.study": record.study,
        "tqa.model": record.model,
        "tqa.code": record.code,
        "tqa.data_fingerprint": record.data.fingerprint,
        "mlflow.source.git.commit": record.commit,
        **{f"tqa.stage.{_key(name)}": identity for name, identity in record.upstream.items()},
        **{f"version.{name}": version for name, version in record.packages.items()},
    }


def _scores(folder: Folder, record: Record) -> dict[str, float]:
    """The mean score in each of the table's columns."""
    if not (stored := folder.outcomes()):
        return {}
    outcomes = stored.restore()
    columns = {column.key: column.groups for column in record.data.columns} or {"all": ()}
    chosen = {key: outcomes.scores[outcomes.within(groups)] for key, groups in columns.items()}
    return {f"final/{key}": float(scores.mean()) for key, scores in chosen.items() if scores.size}


def _key(name: str) -> str:
    """A name in the characters that MLflow allows."""
    parts = re.sub(r"[^\w. /-]", "_", name)[:240].split("/")
    return "/".join(part.strip(".") or "_" for part in parts)


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
