import signal
import time

import pytest

from tqa_lib.engine.backend.interruption import Interruption


@pytest.fixture
def heard():
    """What reaches the handler that the program had before its sweep."""
    numbers = []
    before = signal.signal(signal.SIGTERM, lambda number, _: numbers.append(number))
    yield numbers
    signal.signal(signal.SIGTERM, before)


def test_a_repeated_sigterm_is_ignored_until_a_moment_after_the_sweep(heard, monkeypatch):
    interruption = Interruption(wind_up=lambda: None)
    try:
        interruption.catch()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    finally:
        interruption.close()
    signal.raise_signal(signal.SIGTERM)
    assert not heard

    later = time.monotonic() + 60
    monkeypatch.setattr(time, "monotonic", lambda: later)
    signal.raise_signal(signal.SIGTERM)
    assert heard == [signal.SIGTERM]


def test_a_sweep_that_was_not_terminated_gives_sigterm_back_at_once(heard):
    interruption = Interruption(wind_up=lambda: None)
    interruption.catch()
    interruption.close()
    signal.raise_signal(signal.SIGTERM)
    assert heard == [signal.SIGTERM]
