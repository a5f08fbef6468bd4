"""How trials are fitted to a cluster whose workers come and go."""

import re
import socket

import pytest

from tqa_lib import InputError
from tqa_lib.engine.backend import capacity
from tqa_lib.engine.backend.capacity import Capacity, Survey
from tqa_lib.engine.backend.nodes.cluster import connect, survey
from tqa_lib.engine.backend.placement import Machine, Placement

HEAD, PLAIN, CARD, FOUR_CARDS = Machine(2, 0), Machine(8, 0), Machine(8, 1), Machine(32, 4)


class Clock:
    now = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(capacity, "time", clock := Clock())
    return clock


def lab(clock, *arrivals):
    """A head, and workers that each join at some second."""

    def look():
        joined = [machine for second, machine in arrivals if second <= clock.now]
        return Survey([HEAD, *joined], len(arrivals) - len(joined))

    return look


@pytest.mark.parametrize(
    ("cpus", "gpus", "slots"),
    [(1, None, 5), (1, 0.25, 20), (1, 0.4, 10), (4, 0.25, 10), (1, 2, 2), (1, 0, 42), (8, 0, 5)],
)
def test_slots_are_counted_machine_by_machine_and_card_by_card(cpus, gpus, slots):
    assert Placement(cpus=cpus, gpus=gpus).share([HEAD, CARD, FOUR_CARDS]).slots == slots


def test_a_sweep_waits_for_the_first_gpu_and_then_grows(clock):
    room = Capacity(Placement(), lab(clock, (300, CARD), (900, FOUR_CARDS)))
    assert (clock.now, room.share.gpus, room.slots()) == (300, 1, 1)
    clock.sleep(600)
    assert room.slots() == 5


def test_a_request_is_not_refused_while_a_worker_that_could_meet_it_is_to_come(clock):
    room = Capacity(Placement(gpus=2), lab(clock, (0, CARD), (900, FOUR_CARDS)))
    assert (clock.now, room.slots()) == (900, 2)


def test_a_request_is_refused_once_the_last_worker_cannot_meet_it(clock):
    with pytest.raises(InputError, match="no machine has more than 1 GPUs"):
        Capacity(Placement(gpus=2), lab(clock, (100, CARD)))
    assert clock.now == 100


@pytest.mark.parametrize(
    ("gpus", "arrivals", "minutes", "slots"),
    [
        (0, [(1e9, CARD)], 0, 2),
        (None, [(0, PLAIN)], 0, 10),
        (None, [(0, PLAIN), (1e9, PLAIN)], 1, 10),
        (None, [(1e9, CARD)], 30, 2),
    ],
)
def test_a_worker_that_never_comes_delays_a_sweep_only_so_long(
    clock, gpus, arrivals, minutes, slots
):
    room = Capacity(Placement(gpus=gpus), lab(clock, *arrivals))
    assert (clock.now // 60, room.share.gpus, room.slots()) == (minutes, 0, slots)


def test_with_every_worker_gone_one_job_is_left_waiting_and_the_user_is_told(clock, capsys):
    machines = [HEAD, FOUR_CARDS]
    room = Capacity(Placement(), lambda: Survey(list(machines)))
    machines.pop()
    clock.sleep(10)
    assert room.slots() == 1
    assert "No machine that can run a trial is left" in capsys.readouterr().err


def test_a_labs_missing_workers_are_awaited_and_a_clouds_are_counted_once():
    nodes = [{"CPU": 2, "node:__internal_head__": 1}, {"CPU": 8, "GPU": 1}]

    def launch(**kind):
        return {"available_node_types": {"worker": {"max_workers": 3, **kind}}}

    assert survey(nodes, {}) == Survey([HEAD, CARD], 0)
    assert survey(nodes, launch(min_workers=3, resources={})) == Survey([HEAD, CARD], 2)
    possible = [HEAD, CARD, CARD, CARD]
    assert survey(nodes, launch(resources=nodes[1])) == Survey(possible, launched=[HEAD, CARD])


def test_a_sweep_says_that_it_waits_for_the_autoscaler_until_a_worker_comes(clock, capsys):
    launched = [HEAD]
    room = Capacity(Placement(), lambda: Survey([HEAD, CARD, CARD], launched=launched))

    def said_within(minutes):
        for _ in range(6 * minutes):
            clock.sleep(10)
            assert room.slots() == 2
        return " ".join(capsys.readouterr().err.split())

    assert said_within(4).count("Waiting for the autoscaler") == 1
    assert re.findall(r"Still no worker after (\d+) minutes", said_within(8)) == ["5", "10"]
    launched.append(CARD)
    assert not said_within(20)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("ray://127.0.0.1:{}", "must run on one of its nodes"),
        ("127.0.0.1", "HOST:PORT or auto"),
        ("127.0.0.1:{}", "refused"),
    ],
)
def test_an_address_that_cannot_work_is_refused(address, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=cause):
            connect(address.format(closed.getsockname()[1]), embedded=False)
