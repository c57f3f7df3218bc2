import socket
import time

import pytest

from stbfilter.net.address import parse_address
from stbfilter.net.input import LONGEST_RETRY_S, Retries
from tests.support.provider import Heard
from tests.support.sending import sender


@pytest.fixture
def port():
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@pytest.fixture
def step(port, monkeypatch):
    """Sends words, each from the sender of its first letter, and lets made-up time pass."""
    clock, senders = [1000.0], {name: sender("127.0.0.1", port) for name in "abc"}
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    heard = Heard(parse_address(f"udp://127.0.0.1:{port}"))

    def step(words, seconds=0.25):
        for word in words.split():
            senders[word[0]].send(word.encode())
        clock[0] += seconds
        heard.poller.poll()
        heard.input.tend(clock[0])
        told, heard.told = heard.told, []
        return " ".join(one if one == "break" else one.decode() for one in told)

    step.input = heard.input
    yield step
    heard.input.close()


def test_one_of_two_senders_is_followed_with_an_alarm_until_it_stops(step):
    assert [step("a1 b1 a2 b2"), step("b3"), step("a3 b4")] == ["a1 a2", "", "a3"]
    assert "two senders" in step.input.alarm and "127.0.0.1 port" in step.input.alarm
    assert step.input.counts["other_senders_datagrams"] == 3
    assert [step("b5", 0.9), step("b6"), step("b7")] == ["", "break b4 b5 b6", "b7"]
    assert step.input.alarm is None
    assert step("a4 b8") == "b8"


def test_a_sender_that_restarts_loses_nothing_and_raises_no_alarm(step):
    assert [step("a1 a2 b1 b2"), step("c1"), step("", 1)] == ["a1 a2", "", "break b1 b2 c1"]
    assert (step("c2"), step.input.alarm) == ("c2", None)


def test_two_that_wait_are_not_mixed(step):
    assert [step("a1"), step("b1 c1 b2 c2", 2), step("c3 b3")] == ["a1", "break b1 b2", "b3"]


def test_the_alarm_ends_when_the_other_sender_does(step):
    step("a1 b1 a2")
    assert (step("a3", 20), step.input.alarm) == ("a3", None)


def test_waits_grow_until_a_stream_has_been_steady():
    retries = Retries()
    assert [retries.next_wait_s() for _ in range(7)] == [0.5, 1, 2, 4, 8, *[LONGEST_RETRY_S] * 2]
    retries.heard(0)
    assert retries.next_wait_s() == LONGEST_RETRY_S
    retries.heard(100)
    retries.heard(111)
    assert retries.next_wait_s() == 0.5
