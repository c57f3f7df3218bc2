"""However a stream is delivered, its airings, their times and the watched time stay true."""

import pytest

from stbfilter.engine.channel import State
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.reception import Delivery
from stbfilter.media.runs import find_runs
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import as_packets
from tests.support.broadcast import FPS, UTC, Broadcast, Receiver, scene_at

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
