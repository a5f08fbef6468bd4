import shutil

import pytest

from tests.engine.tracking.store import Store
from tqa_lib.engine.tracking import database


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Making one takes seconds."""
    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    path.touch()
    database.make(path)
    return path


@pytest.fixture
def store_at(empty_database):
    def make(root):
        root.mkdir(exist_ok=True)
        shutil.copy(empty_database, root)
        return Store(root)

    return make


@pytest.fixture
def store(store_at, tmp_path):
    return store_at(tmp_path / "workspace")
