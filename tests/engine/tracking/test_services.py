"""What differs between the places that MLflow can log to."""

import pytest

from tqa_lib.engine.tracking import database, names

SERVED = [
    "https://example.com",
    "databricks",
    "databricks://profile",
    "azureml://example.com/mlflow/v1.0",
    "arn:aws:sagemaker:us-east-1:0:mlflow-tracking-server/lab",
]
BARE = ["sqlite:///mlflow.db", "postgresql+psycopg2://example.com/db", "file:///runs", "./runs"]


@pytest.mark.parametrize("uri", SERVED + BARE)
def test_only_a_bare_store_is_given_a_local_folder_for_artifacts(uri):
    assert database.is_served(uri) == (uri in SERVED)


def test_an_experiment_on_databricks_is_named_by_a_path(monkeypatch):
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
    assert names.experiment("depth", "databricks") == "/Shared/tqa-depth"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/me/paper")
    assert names.experiment("depth", "databricks://profile") == "/Users/me/paper-depth"
    assert names.experiment("depth", "https://example.com") == "depth"
