import signal

import pytest

from tqa_lib.engine.backend.interruption import Interruption


def test_a_second_sigterm_does_not_reach_the_handler_that_ray_installed():
    before, heard = signal.getsignal(signal.SIGTERM), []
    interruption = Interruption(wind_up=lambda: None)
    try:
        interruption.catch()
        signal.signal(signal.SIGTERM, lambda *_: heard.append("Ray"))
        interruption.catch()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    finally:
        interruption.close()
    assert not heard
    assert signal.getsignal(signal.SIGTERM) is before
