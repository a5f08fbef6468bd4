from pathlib import Path

import pytest

import tqa_lib.qa.datasets


@pytest.fixture(scope="session")
def sample():
    """The folder of the bundled textbook."""
    return Path(tqa_lib.qa.datasets.__file__).parent / "samples" / "tqa"
