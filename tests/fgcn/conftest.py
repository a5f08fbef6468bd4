import pytest

from tests.fgcn.small import SMALL
from tqa_lib.fgcn import FGCN
from tqa_lib.fgcn.examples import Examples
from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.tasks import load_task


@pytest.fixture(scope="session")
def task():
    return load_task(open_tqa())


@pytest.fixture(scope="session")
def prepared():
    return FGCN.prepare(SMALL, open_tqa())


@pytest.fixture(scope="session")
def examples(prepared):
    return Examples.load(prepared)
