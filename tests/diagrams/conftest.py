from pathlib import Path

import pytest

import tqa_lib.datasets


@pytest.fixture(scope="session")
def sample():
    """The folder of the bundled textbook."""
    return Path(tqa_lib.datasets.__file__).parent / "samples" / "tqa"
