import pytest

from tests.gennet.small import SMALL, run
from tqa_lib.gennet import GENNET
from tqa_lib.gennet.corpus import Corpus
from tqa_lib.qa.datasets.catalog import open_race


@pytest.fixture(scope="session")
def race():
    return open_race()


@pytest.fixture(scope="session")
def prepared(race):
    return GENNET.prepare(SMALL, race)


@pytest.fixture(scope="session")
def corpus(prepared):
    return Corpus.load(prepared)


@pytest.fixture(scope="session")
def finished(prepared, tmp_path_factory):
    return run(SMALL, prepared, tmp_path_factory.mktemp("gennet"))
