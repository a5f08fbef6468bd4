"""Any MLflow store, through MLflow's client."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from tqa_lib.engine.tracking.captured import Point
from tqa_lib.engine.tracking.client import (
    Dataset,
    DatasetInput,
    InputTag,
    Metric,
    MlflowClient,
    MlflowException,
    Param,
    Run,
    RunTag,
    every_page,
)
from tqa_lib.engine.tracking.stores.run_store import DataInput, Experiment, StoredRun

_DELETED = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST")
"""What MLflow says of a run that its user has deleted, and of one that is gone for good."""


class ClientStore:
    def __init__(self, uri: str) -> None:
        self.uri, self._client = uri, MlflowClient(uri)

    def opened(self) -> AbstractContextManager[None]:
        return nullcontext()

    def commit(self) -> None:
        """The client commits each call."""

    def check(self) -> None:
        self._client.search_experiments(max_results=1)

    def experiment(self, name: str) -> Experiment | None:
        if not (found := self._client.get_experiment_by_name(name)):
            return None
        is_active = found.lifecycle_stage == "active"
        return Experiment(found.experiment_id, found.artifact_location, is_active)

    def create_experiment(self, name: str, artifacts: str | None, tags: Mapping[str, str]) -> None:
        self._client.create_experiment(name, artifacts, tags)

    def restore_experiment(self, experiment_id: str) -> None:
        self._client.restore_experiment(experiment_id)

    def run(self, run_id: str) -> StoredRun | None:
        try:
            return _stored(self._client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return None

    def create_run(
        self, experiment_id: str, name: str, start_time: int, tags: Mapping[str, str]
    ) -> StoredRun:
        return _stored(self._client.create_run(experiment_id, start_time, tags, name))

    def delete_run(self, run_id: str) -> None:
        self._client.delete_run(run_id)

    def set_status(self, run_id: str, status: str, end_time: int | None) -> None:
        if status == "RUNNING":
            self._client.update_run(run_id, status)
        else:
            self._client.set_terminated(run_id, status, end_time)

    def log(
        self,
        run_id: str,
        metrics: Sequence[tuple[str, Point]],
        params: Mapping[str, str],
        tags: Mapping[str, str],
    ) -> None:
        self._client.log_batch(  # It splits a batch that is over MLflow's limits.
            run_id,
            [Metric(name, point.value, point.time, point.step) for name, point in metrics],
            [Param(*pair) for pair in params.items()],
            [RunTag(*pair) for pair in tags.items()],
            synchronous=True,
        )

    def log_data(self, run_id: str, inputs: Sequence[DataInput]) -> None:
        datasets = [
            DatasetInput(
                Dataset(each.name, each.digest, "local", each.source),
                [InputTag("mlflow.data.context", each.context)],
            )
            for each in inputs
        ]
        self._client.log_inputs(run_id, datasets)

    def history(self, run_id: str, metric: str) -> list[Point]:
        found = self._client.get_metric_history(run_id, metric)
        return [Point(each.step, each.value, each.timestamp) for each in found]

    def tagged(self, experiments: Collection[str], tag: str, value: str = "") -> dict[str, str]:
        wanted = f"tags.`{tag}` = '{value}'" if value else f"tags.`{tag}` LIKE '%'"
        runs = every_page(self._client.search_runs, [*experiments], wanted) if experiments else ()
        return {run.info.run_id: run.data.tags[tag] for run in runs}

    def tag_runs(self, tag: str, values: Mapping[str, str]) -> None:
        for run_id, value in values.items():
            try:
                self._client.set_tag(run_id, tag, value, synchronous=True)
            except MlflowException as error:
                if error.error_code not in _DELETED:
                    raise

    def delete_tag(self, run_id: str, tag: str) -> None:
        self._client.delete_tag(run_id, tag)


def _stored(run: Run) -> StoredRun:
    return StoredRun(
        run.info.run_id,
        run.info.experiment_id,
        run.info.artifact_uri,
        run.info.status,
        run.info.end_time,
        run.info.lifecycle_stage == "active",
        run.data.tags,
        run.data.params,
        run.data.metrics,
        bool(run.inputs and run.inputs.dataset_inputs),
    )
