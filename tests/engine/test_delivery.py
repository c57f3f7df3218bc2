"""However a stream is delivered, its airings, their times and the watched time stay true."""

import random
from itertools import pairwise

import numpy as np
import pytest

from stbfilter.engine.channel import State
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.reception import Delivery
from stbfilter.media.runs import find_runs
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP, Timeline
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import as_packets
from stbfilter.ts.pes import PesReader
from tests.support.broadcast import FPS, UTC, Broadcast, Receiver, filters_for

both_kinds = pytest.mark.parametrize("annotated", [True, False])
RECORD = CutPolicy(default=Padding(3, 20))


def connected(*scenes):
    return Receiver(*scenes, delivery=Delivery.CONNECTION, policy=RECORD)


def rush(receiver, pictures, seconds=1):
    """Deliver them in several parts, as a fast link does."""
    step = -(-len(pictures) // round(seconds * FPS))
    receiver.play([b"".join(pictures[at : at + step]) for at in range(0, len(pictures), step)])


def times(receiver):
    return [time - UTC for each in receiver.reports for time in (each.start_utc, each.end_utc)]


def scene_at(receiver, placed):
    """What a player shows 0.2 s into an airing, going by its file's stamps alone."""
    reader, timeline = PesReader(0x100), Timeline()
    units = reader.feed(as_packets(receiver.files[0, placed.cut.key])) + reader.flush()
    shown = [(timeline.advance(unit.pts, unit.dts), unit.payload[-1]) for unit in units]
    return next(scene for time_s, scene in shown if time_s >= placed.offset_s + 0.05)


def continuity_errors(data):
    (monitor := Monitor()).feed(as_packets(data))
    return monitor.counts["continuity_errors"]


@both_kinds
@pytest.mark.parametrize("every_s", [4, 9, 20])
def test_bursts_give_one_whole_airing_and_are_all_watched(annotated, every_s):
    receiver = connected(1)
    pictures = Broadcast(annotated=annotated).pictures((0, 35), (1, 10), (0, 135))
    for at in range(0, len(pictures), every_s * FPS):
        rush(receiver, pictures[at : at + every_s * FPS])
        receiver.wait(every_s - 1)
    assert receiver.events == [("1", 35, 44.8)]
    assert times(receiver) == pytest.approx([36 - every_s, 46 - every_s], abs=0.5)
    assert receiver.watched == [(0, pytest.approx(179.5, abs=0.4))]
    assert receiver.states <= {State.STARTING, State.ANNOTATED if annotated else State.PLAIN}


def test_a_burst_that_ends_short_of_the_present_leaves_no_gap():
    receiver, broadcast = connected(), Broadcast()
    for seconds in (10, 10, 6, 14, 10, 5):
        rush(receiver, broadcast.pictures((0, seconds)))
        receiver.wait(9)
    assert len(receiver.watched) == 1


@both_kinds
def test_a_backlog_keeps_its_true_lengths_and_times(annotated):
    receiver = connected(1)
    pictures = Broadcast(annotated=annotated).pictures((0, 5), (1, 10), (0, 55))
    rush(receiver, pictures[: 40 * FPS], seconds=2)
    receiver.play(pictures[40 * FPS :])
    assert times(receiver) == pytest.approx([5 - 38, 15 - 38], abs=0.4)
    assert scene_at(receiver, receiver.reports[0]) == 1
    assert len(receiver.watched) == 1


@both_kinds
@pytest.mark.parametrize(("cut_s", "away_s", "replay_s"), [(17, 1, 14), (11, 1, 3), (11, 12, 20)])
def test_a_replay_after_a_reconnection_is_dropped(annotated, cut_s, away_s, replay_s):
    receiver = connected(1)
    pictures = Broadcast(annotated=annotated).pictures((0, 12), (1, 6), (0, 40))
    cut, back = (4 + cut_s) * FPS, (4 + cut_s + away_s) * FPS
    receiver.play([*pictures[4 * FPS : cut], pictures[cut][:700]])
    receiver.multiplex.interrupt(receiver.now_s)
    receiver.wait(away_s)
    rush(receiver, pictures[back - replay_s * FPS : back], seconds=0.6)
    receiver.play(pictures[back:])
    assert (receiver.events, len(receiver.watched)) == ([("1", 8, 13.8)], 1)
    assert [continuity_errors(data) for data in receiver.files.values()] == [0]


@both_kinds
@pytest.mark.parametrize("scene", [0, 7])
def test_a_playout_that_starts_again_is_no_replay(annotated, scene):
    receiver = connected(1)
    receiver.play(Broadcast(annotated=annotated).pictures((0, 2), (1, 4), (0, 14)))
    receiver.multiplex.interrupt(receiver.now_s)
    receiver.play(Broadcast(annotated=annotated).pictures((scene, 2), (1, 4), (scene, 14)))
    assert times(receiver) == pytest.approx([2, 6, 22, 26], abs=0.3)


def test_an_encoder_that_opens_with_the_same_slate_loses_nothing_after_it():
    receiver = connected(1)
    receiver.play(Broadcast().pictures((0, 6), (2, 34)))
    receiver.multiplex.interrupt(receiver.now_s)
    pictures = Broadcast().pictures((0, 6), (3, 2), (1, 4), (3, 6))
    rush(receiver, pictures[: 6 * FPS], seconds=0.2)
    receiver.play(pictures[6 * FPS :])
    assert times(receiver) == pytest.approx([42.2, 46.2], abs=0.3)


@both_kinds
@pytest.mark.parametrize("step_s", [16, -900])
def test_an_airing_after_an_outage_has_its_place_in_its_file(annotated, step_s, tmp_path):
    receiver, broadcast = Receiver(1, 2, policy=CutPolicy(default=Padding(3, 60))), Broadcast()
    broadcast.annotated = annotated
    receiver.play(broadcast.pictures((0, 5), (1, 2), (0, 5)))
    receiver.wait(16)
    broadcast.pts = (broadcast.pts + step_s * PTS_HZ) % PTS_WRAP
    receiver.play(broadcast.pictures((0, 5), (2, 1), (0, 9)))
    receiver.stop()
    assert [scene_at(receiver, each) for each in receiver.reports] == [1, 2]
    assert times(receiver) == pytest.approx([5, 7, 33, 34], abs=0.3)
    (path := tmp_path / "second.ts").write_bytes(receiver.files[0, 2])
    with path.open("rb") as file:
        assert [run.end_s for run in find_runs(file)] == [pytest.approx(14.8)]


@both_kinds
def test_a_pause_of_the_receiver_is_watched_only_as_far_as_the_socket_held_it(annotated):
    receiver = Receiver(1)
    pictures = Broadcast(annotated=annotated).pictures((0, 15), (1, 6), (0, 19))
    receiver.play(pictures[: 10 * FPS])
    receiver.now_s += 18
    receiver.play([b"".join(pictures[10 * FPS : 13 * FPS]), *pictures[28 * FPS :]])
    seen = [receiver.channel.utc(time_s) - UTC for span in receiver.watched for time_s in span]
    assert (receiver.events, seen) == ([], pytest.approx([0, 12.8, 28, 39.5], abs=0.7))


def test_a_source_that_stands_still_is_not_watched_meanwhile():
    receiver, broadcast = connected(), Broadcast()
    receiver.play(broadcast.pictures((0, 10)))
    receiver.wait(15)
    receiver.play(broadcast.pictures((0, 10)))
    seen = [receiver.channel.utc(time_s) - UTC for span in receiver.watched for time_s in span]
    assert seen == pytest.approx([0, 10, 25, 34.5], abs=0.5)


@pytest.mark.parametrize(("age_s", "expected_s"), [(30, 6 - 30), (10**8, 6)])
def test_the_source_s_own_time_is_used_if_it_is_credible(age_s, expected_s):
    receiver, pictures = connected(1), Broadcast().pictures((0, 6), (1, 4), (0, 6))
    receiver.multiplex.state_utc(UTC - age_s, UTC)
    receiver.play(pictures)
    assert times(receiver) == pytest.approx([expected_s, expected_s + 4], abs=0.2)


def test_a_jump_between_two_bursts_takes_no_time():
    receiver, broadcast = connected(1), Broadcast()
    for scene in (0, 0, 1, 1, 0, 0):
        broadcast.pts += 5000 * PTS_HZ
        rush(receiver, broadcast.pictures((scene, 6)))
        receiver.wait(5)
    assert (receiver.events, len(receiver.watched)) == ([("1", 12, 23.8)], 1)


class Trial:
    """A broadcast with an airing of scene n at n * 25 s, and random trouble on its way."""

    SCENES, LENGTH_S = range(1, 7), 175

    def __init__(self, seed, annotated):
        self.random = random.Random(seed)
        self.is_connection = seed % 3 > 0
        delivery = Delivery.CONNECTION if self.is_connection else Delivery.DATAGRAMS
        self.receiver = Receiver(*self.SCENES, delivery=delivery, policy=RECORD)
        self.arrived = np.zeros(self.LENGTH_S * FPS, bool)
        self.spans, self.starts = [], {}
        self._broadcast = Broadcast(
            pts=PTS_WRAP - self.random.randrange(200) * PTS_HZ, annotated=annotated
        )
        self._pictures, self._at = [], 0
        self._observe()

    def run(self):
        troubles = [self._outage, self._edit, self._wall_step, self._splice, self._twice]
        if self.is_connection:
            troubles[-1:] = [self._burst, self._burst, self._replay]
            self.receiver.now_s = backlog_s = self.random.choice([0, 0, 12, 40])
            self._rush(backlog_s * FPS)
        while self._at < len(self.arrived) - 35 * FPS:
            self._smooth(self.random.randrange(7 * FPS, 20 * FPS))
            self.random.choice(troubles)()
        self._smooth(len(self.arrived) - self._at)
        self.receiver.stop()
        return self

    def _observe(self):
        """Note times as they are given, less the wall clock's steps."""
        receiver, take = self.receiver, self.receiver.take

        def observe(channel, update):
            take(channel, update)
            zero = receiver.wall_offset_s
            self.spans += [[channel.utc(t) - zero for t in each[:2]] for each in update.watched]
            self.starts |= {each.airing.key: each.start_utc - zero for each in update.airings}

        receiver.take = observe

    def _next(self, count, arrives=True):
        for index in range(self._at, self._at + count):
            scene, within = divmod(index, 25 * FPS)
            is_airing = within < 4 * FPS and scene in self.SCENES
            self._pictures += self._broadcast.pictures((scene if is_airing else 0, 1 / FPS))
        self.arrived[self._at : self._at + count] = arrives
        self._at += count
        return self._pictures[len(self._pictures) - count :]

    def _smooth(self, count):
        self.receiver.play(self._next(count))

    def _rush(self, count, replayed=0):
        """What has aired meanwhile comes at once, in parts."""
        old = self._pictures[max(len(self._pictures) - replayed, 0) :]
        data = b"".join(old + self._next(count))
        cuts = sorted(self.random.randrange(len(data) + 1) for _ in range(2))
        parts = [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
        self.receiver.play([parts[0], parts[1], parts[2] + b"".join(self._next(3))])

    def _burst(self):
        seconds = self.random.randrange(2, 19)
        self.receiver.wait(seconds)
        self._rush(seconds * FPS)

    def _replay(self):
        seconds = self.random.randrange(10)
        self.receiver.multiplex.interrupt(self.receiver.now_s)
        self.receiver.wait(seconds)
        self._rush(seconds * FPS, replayed=self.random.randrange(1, 30 * FPS))

    def _outage(self):
        count = self.random.randrange(2 * FPS, 30 * FPS)
        self.receiver.multiplex.interrupt(self.receiver.now_s)
        self._next(count, arrives=False)
        if self.random.random() < 0.3:
            self._splice()
        self.receiver.wait(count / FPS)

    def _twice(self):
        for data in self._next(self.random.randrange(20)):
            slots = as_packets(data).repeat(2, 0)
            lengths = np.full(len(slots), 188, np.int32)
            self.receiver.multiplex.feed_datagrams(slots, lengths, self.receiver.now_s)
            self.receiver.collect()
            self.receiver.now_s += 1 / FPS

    def _edit(self):
        others = self.random.sample(range(50, 60), 2)
        self.receiver.channel.use(filters_for(*self.SCENES, *others))
        self.receiver.channel.record_by(CutPolicy(default=Padding(self.random.randrange(4), 9)))

    def _wall_step(self):
        self.receiver.wall_offset_s += self.random.choice([-3600, -5, 5, 3600])

    def _splice(self):
        step = self.random.choice([-7000, -40, 400, 7000]) * PTS_HZ
        self._broadcast.pts = (self._broadcast.pts + step) % PTS_WRAP


@both_kinds
@pytest.mark.parametrize("seed", range(15))
def test_random_delivery(seed, annotated):
    trial = Trial(seed, annotated).run()
    receiver, arrived = trial.receiver, trial.arrived

    def around(start_s, end_s):
        return arrived[max(round(start_s * FPS), 0) : round(end_s * FPS)]

    for scene in trial.SCENES:
        found = [each for each in receiver.reports if each.airing.filter == str(scene)]
        if around(25 * scene - 1, 25 * scene + 5).all():
            (placed,) = found
            assert trial.starts[placed.airing.key] == pytest.approx(25 * scene, abs=0.6)
            assert placed.end_utc - placed.start_utc == pytest.approx(4, abs=0.01)
            assert scene_at(receiver, placed) == scene
        elif not around(25 * scene, 25 * scene + 4.4).any():
            assert found == []
    for time_s in np.arange(1, trial.LENGTH_S - 1, 0.5):
        if not around(time_s - 0.6, time_s + 0.6).any():
            assert not any(start_s <= time_s <= end_s for start_s, end_s in trial.spans)
        elif around(time_s - 1, time_s + 1.2).all():
            assert any(start_s - 0.6 <= time_s <= end_s + 0.6 for start_s, end_s in trial.spans)
