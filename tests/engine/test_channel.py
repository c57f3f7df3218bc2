"""What a channel does with its matcher's answers, and with radio."""

from math import inf

import pytest

from stbfilter.engine.airing import Airing
from stbfilter.engine.channel import State
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.looks import Look, Verdict
from stbfilter.engine.matcher import Matcher
from stbfilter.media.runs import find_runs
from stbfilter.ts.clock import PTS_HZ
from stbfilter.ts.packet import as_packets
from stbfilter.ts.pes import PesReader
from tests.support.broadcast import UTC, Broadcast, Receiver, filters_for

both_kinds = pytest.mark.parametrize("annotated", [True, False])


class Script:
    """A matcher with one airing from 30 to 40 s, which `owners` have in turn for 5 s each."""

    descriptors = frozenset({"layout"})

    def __init__(self, *owners, wants_look=False):
        self.held_from_s = inf
        self._owners, self._wants_look, self._looks = owners, wants_look, []

    def feed(self, frames):
        now_s = frames["time_s"][-1]
        if now_s < 33 or not self._owners:
            return []
        self.held_from_s = 30
        owner = self._owners[-1 if now_s > 38 else 0]
        self._airing = Airing(1, owner, 30, min(now_s, 40), 1, False)
        if now_s < 41:
            return [self._airing]
        self._owners, self.held_from_s = (), inf
        self._looks = [Look(1, 30, 40, ())] * self._wants_look
        return [] if self._wants_look else self.settle(1, None)

    def looks(self):
        looks, self._looks = self._looks, []
        return looks

    def settle(self, key, verdict):
        return [Airing(key, self._airing.filter, 30, 40, 1, True, checked=verdict is not None)]

    def flush(self):
        return []


def scripted(script, **paddings):
    receiver = Receiver(programs=[None])
    receiver.multiplex.drop(receiver.channel)
    receiver.channels = [receiver.multiplex.follow(script)]
    receiver.channel = receiver.channels[0]
    receiver.channel.record_by(CutPolicy({name: Padding(*p) for name, p in paddings.items()}))
    return receiver


def span(data, pid=0x100):
    units = (reader := PesReader(pid)).feed(as_packets(data)) + reader.flush()
    return units[0].pts / PTS_HZ, units[-1].pts / PTS_HZ


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        (("short", "long"), [(10, 51)]),
        (("long", "short"), [(10, 42)]),
        (("logged", "long"), [(10, 51)]),
        (("long", "logged"), []),
    ],
)
def test_a_recording_follows_the_final_owner_of_its_airing(owners, expected):
    receiver = scripted(Script(*owners), short=(1, 1), long=(20, 10))
    receiver.play(Broadcast(pts=0).pictures((0, 60)))
    assert [span(data) for data in receiver.files.values()] == expected
    assert [each.offset_s for each in receiver.reports] == [20 if expected else None]


@both_kinds
def test_a_look_gets_its_footage_however_long_it_waits(annotated):
    receiver = scripted(Script("spot", wants_look=True))
    receiver.play(Broadcast(pts=0, annotated=annotated).pictures((0, 80)))
    (look,) = receiver.looks
    data, first_s = receiver.channel.footage_for(look)
    assert (receiver.reports, first_s, span(data)) == ([], 29, (29, 41))
    receiver.channel.settle(look, Verdict())
    receiver.wait(1)
    assert [each.airing.checked for each in receiver.reports] == [True]
    assert receiver.channel.programme.pictures[0].time_s > 60


def test_stopping_settles_a_look_with_no_verdict():
    receiver = scripted(Script("spot", wants_look=True))
    receiver.play(Broadcast().pictures((0, 45)))
    receiver.stop()
    assert [each.airing.checked for each in receiver.reports] == [False]


@both_kinds
def test_radio_is_watched_and_recorded_by_its_sound(annotated, tmp_path):
    receiver, radio = scripted(Script("spot"), spot=(2, 2)), Broadcast(pts=0, annotated=annotated)
    radio.is_radio = True
    receiver.play(radio.pictures((0, 60)))
    channel, (data,) = receiver.channel, receiver.files.values()
    assert (channel.is_radio, channel.state) == (
        True,
        State.ANNOTATED if annotated else State.PLAIN,
    )
    assert receiver.watched == [(0, pytest.approx(59.3, abs=0.5))]
    assert {each.lacks for each in receiver.stretches} == {"picture"}
    assert (span(data, 0x101), receiver.reports[0].offset_s) == ((28, 43), 2)
    assert span(channel.recent(3), 0x101) == (56.2, 59.6)
    (path := tmp_path / "radio.ts").write_bytes(data)
    with path.open("rb") as file:
        assert [run.end_s for run in find_runs(file)] == [pytest.approx(15.2)]


def test_a_channel_without_sound_says_that_it_lacks_it():
    receiver = Receiver()
    receiver.play(Broadcast().pictures((0, 5)))
    assert {each.lacks for each in receiver.stretches} == {"sound"}


def test_a_moment_can_be_found_again_by_its_utc_while_the_ring_has_it():
    receiver = Receiver()
    receiver.play(Broadcast(pts=0).pictures((0, 30)))
    data, offset_s = receiver.channel.around(UTC + 25.4)
    assert span(data)[0] + offset_s == pytest.approx(25.4)
    assert receiver.channel.around(UTC + 5) is receiver.channel.around(UTC + 35) is None


@pytest.mark.parametrize(("name", "expected"), [("show", [(0, 20)]), ("no longer recorded", [])])
def test_a_recording_that_a_restart_cut_short_is_resumed(name, expected):
    receiver = Receiver(policy=CutPolicy({"show": Padding(0, 3600)}))
    receiver.channel.resume_recording(name, UTC + 30.1)
    receiver.wait(10)
    receiver.play(Broadcast(pts=0).pictures((0, 40)))
    assert [span(data) for data in receiver.files.values()] == expected
    assert len(receiver.closed) == len(expected)


def test_a_lost_analyser_costs_no_s_frame():
    receiver, broadcast = Receiver(1), Broadcast(annotated=False)
    receiver.play(broadcast.pictures((0, 6), (1, 2)))
    receiver.channel.feed_analysis = lambda analysed: None
    receiver.play(broadcast.pictures((1, 2), (0, 8)))
    del receiver.channel.feed_analysis
    receiver.channel.restart_analysis()
    receiver.play(broadcast.pictures((0, 3)))
    assert (receiver.events, len(receiver.watched)) == ([("1", 6, 9.8)], 1)


def test_a_channel_that_is_added_does_not_count_what_the_ring_still_holds():
    receiver, broadcast = Receiver(1), Broadcast()
    receiver.play(broadcast.pictures((0, 3), (1, 2), (0, 3)))
    receiver.stop()
    receiver.channels = [receiver.multiplex.follow(Matcher(filters_for(1)))]
    receiver.play(broadcast.pictures((0, 9)))
    assert receiver.events == [("1", 3, 4.8)]
