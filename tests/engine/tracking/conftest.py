import shutil

import pytest

from tests.engine.tracking.store import Store
from tqa_lib.engine.tracking.stores import sqlite_store


@pytest.fixture
def store_at(empty_database):
    def make(root):
        root.mkdir(exist_ok=True)
        shutil.copy(empty_database, root)
        return Store(root)

    return make


@pytest.fixture(params=["by SQL", "by the client"])
def store(store_at, tmp_path, request, monkeypatch):
    """A database with tables of an unknown revision is written by MLflow's client."""
    if request.param == "by the client":
        monkeypatch.setattr(sqlite_store, "REVISION", "another")
    return store_at(tmp_path / "workspace")
