import pytest

from tqa_lib.engine.run.forecast import Forecast, Kind
from tqa_lib.engine.store.records import EpochRecord
from tqa_lib.engine.store.workspace import Workspace

SMALL, LARGE = Kind("m", None, "data", "small"), Kind("m", None, "data", "large")
STAGE = Kind("m", "warmup", "data")


@pytest.fixture
def forecast(tmp_path):
    return Forecast(Workspace(tmp_path))


def test_nothing_is_said_until_something_has_been_timed(forecast):
    assert forecast.seconds({SMALL: 3}, [(LARGE, 10)], 2) is None
    assert forecast.seconds({SMALL: 0}, [], 2) == 0


def test_a_stages_time_says_nothing_of_the_trials_that_follow_it(forecast):
    forecast.note_ended(STAGE, 10)
    assert forecast.seconds({STAGE: 2}, [], 1) == 20
    assert forecast.seconds({STAGE: 2, SMALL: 3}, [], 1) is None


def test_a_config_goes_by_its_own_runs_then_by_its_models_then_by_the_average(forecast):
    forecast.note_ended(SMALL, 10)
    assert forecast.seconds({LARGE: 2}, [], 1) == 20
    forecast.note_ended(LARGE, 50)
    assert forecast.seconds({SMALL: 1, LARGE: 2}, [], 1) == 110
    assert forecast.seconds({SMALL: 1, LARGE: 1, STAGE: 1}, [], 1) == 90


def test_more_slots_cannot_shorten_the_longest_job(forecast):
    forecast.note_pace(LARGE, EpochRecord(number=1, total=10, time=0, seconds=20, metrics={}), True)
    assert forecast.seconds({LARGE: 3}, [(LARGE, 20)], 2) == (300 + 80) / 2
    assert forecast.seconds({}, [(LARGE, 20), (LARGE, 500)], 8) == 80
