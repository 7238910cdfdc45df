import signal
import threading

import pytest

from ohhell_agents.runtime.signals import STOPS, handle_stops


@pytest.fixture(params=STOPS)
def stop(request):
    usual = signal.signal(request.param, signal.SIG_DFL)
    yield request.param
    signal.signal(request.param, usual)


def test_every_stop_is_ctrl_c_within_the_block_alone(stop):
    with pytest.raises(KeyboardInterrupt), handle_stops():
        signal.raise_signal(stop)
    assert signal.getsignal(stop) == signal.SIG_DFL


def test_the_first_request_can_wait_and_a_second_cannot(stop):
    asked = threading.Event()
    with handle_stops(asked.set):
        signal.raise_signal(stop)
        assert asked.is_set()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_an_ignored_signal_stays_ignored(stop):
    signal.signal(stop, signal.SIG_IGN)
    with handle_stops():
        assert signal.getsignal(stop) == signal.SIG_IGN
