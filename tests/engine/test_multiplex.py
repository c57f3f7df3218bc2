from dataclasses import replace

import numpy as np
import pytest

from stbfilter.engine.channel import State
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.matcher import Matcher
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.packet import Packetizer
from stbfilter.ts.pes import build_pes
from stbfilter.ts.rtp import build_rtp_header
from stbfilter.ts.si import build_present_title, build_sdt
from tests.support.broadcast import UTC, Broadcast, Receiver, filters_for

AIRING = (0, 6), (1, 4), (0, 6)
both_kinds = pytest.mark.parametrize("annotated", [True, False])


def utc_times(receiver):
    return [time - UTC for each in receiver.reports for time in (each.start_utc, each.end_utc)]


def multiplexed(broadcasts, *parts):
    for broadcast in broadcasts:
        broadcast.pat = {each.program: 0x1000 + each.program for each in broadcasts}
    pictures = [each.pictures(*own) for each, own in zip(broadcasts, parts, strict=True)]
    return [b"".join(together) for together in zip(*pictures, strict=True)]


@both_kinds
def test_plain_and_annotated_channels_give_the_same_events(annotated):
    receiver, broadcast = Receiver(1), Broadcast(annotated=annotated)
    receiver.play([broadcast.section(0x11, build_sdt({1: "Één"}))])
    receiver.play([broadcast.section(0x12, build_present_title(1, "Journaal"))])
    receiver.play(broadcast.pictures(*AIRING))
    assert receiver.events == [("1", 6, 9.8)]
    assert (receiver.channel.service_name, receiver.reports[0].title) == ("Één", "Journaal")
    assert receiver.channel.state == (State.ANNOTATED if annotated else State.PLAIN)
    assert bool(receiver.analysed) != annotated


def test_datagrams_give_the_same_events_as_bytes():
    receiver, data = Receiver(1), b"".join(Broadcast().pictures(*AIRING))
    data += bytes(-len(data) % 1000)
    sent = [
        build_rtp_header(at // 1000, 0, 1) + data[at : at + 1000]
        for at in range(0, len(data), 1000)
    ]
    sent[70:72] = sent[71], sent[70], sent[70]
    slots = np.frombuffer(bytearray(b"".join(sent)), np.uint8).reshape(-1, 1012)
    receiver.multiplex.feed_datagrams(slots, np.full(len(slots), 1012, np.int32), 0.0)
    receiver.wait(2)
    assert receiver.events == [("1", 6, 9.8)]
    assert receiver.multiplex.counts["continuity_errors"] == 0


@both_kinds
@pytest.mark.parametrize("jump_s", [0, -3, -7000, 7000])
def test_times_stay_right_through_a_wrap_and_a_jump(annotated, jump_s):
    receiver = Receiver(1, 2)
    broadcast = Broadcast(pts=PTS_WRAP - 7 * PTS_HZ, annotated=annotated)
    receiver.play(broadcast.pictures((0, 6), (1, 4)))
    broadcast.pts += jump_s * PTS_HZ
    receiver.play(broadcast.pictures((2, 4), (0, 6)))
    assert receiver.events == [("1", 6, 9.8), ("2", 10, 13.8)]
    assert utc_times(receiver) == pytest.approx([6, 10, 10, 14], abs=0.2)


@pytest.mark.parametrize("pts_step_s", [0, 60, -5000])
def test_an_outage_ends_events_and_keeps_utc_right(pts_step_s):
    receiver, broadcast = Receiver(1), Broadcast()
    broadcast.lag = 0
    receiver.play(broadcast.pictures((0, 6), (1, 4)))
    receiver.wait(60)
    assert (receiver.channel.state, len(receiver.reports)) == (State.NO_SIGNAL, 1)
    broadcast.pts += pts_step_s * PTS_HZ
    receiver.play(broadcast.pictures(*AIRING))
    assert utc_times(receiver) == pytest.approx([6, 10, 76, 80], abs=0.2)
    assert receiver.analysed == 0


def test_a_step_of_the_wall_clock_moves_an_event_but_does_not_stretch_it():
    receiver, broadcast = Receiver(1), Broadcast()
    receiver.play(broadcast.pictures((0, 6), (1, 2)))
    receiver.wall_offset_s -= 3600
    receiver.play(broadcast.pictures((1, 2), (0, 6)))
    assert utc_times(receiver) == pytest.approx([6 - 3600, 10 - 3600], abs=0.2)


@both_kinds
@pytest.mark.parametrize("program", [1, 5])
def test_pids_and_programme_numbers_may_move(annotated, program):
    receiver, broadcast = Receiver(1), Broadcast(annotated=annotated)
    receiver.play(broadcast.pictures((0, 6), (1, 2)))
    broadcast.pid, broadcast.program, broadcast.pat = 0x300, program, {program: 0x99}
    receiver.play(broadcast.pictures((1, 2), (0, 6)))
    assert receiver.events == [("1", 6, 9.8)]
    assert receiver.channel.counts["sframes"] >= 77


@pytest.mark.parametrize("lag", [0, 15, 60])
@pytest.mark.parametrize("in_cells", [False, True])
def test_metadata_may_trail_and_come_in_either_form(lag, in_cells):
    receiver, broadcast = Receiver(1, analyse=False), Broadcast()
    broadcast.lag, broadcast.in_cells = lag, in_cells
    receiver.play(broadcast.pictures(*AIRING, (0, 12)))
    assert (receiver.events, receiver.channel.state) == ([("1", 6, 9.8)], State.ANNOTATED)


def test_no_s_frame_is_missed_when_metadata_stops_and_returns():
    receiver, broadcast = Receiver(1, 2), Broadcast()
    receiver.play(broadcast.pictures((0, 6)))
    broadcast.sends_metadata = False
    receiver.play(broadcast.pictures((1, 1), (0, 7), (2, 2)))
    assert receiver.channel.state == State.PLAIN
    broadcast.sends_metadata = True
    receiver.play(broadcast.pictures((2, 2)))
    analysed = receiver.analysed
    receiver.play(broadcast.pictures((0, 6)))
    assert (receiver.channel.state, receiver.analysed) == (State.ANNOTATED, analysed)
    assert receiver.events == [("1", 6, 6.8), ("2", 14, 17.8)]
    assert receiver.channel.counts["sframes"] == 24 * 5 - broadcast.lag


def test_a_gap_in_the_metadata_is_filled_even_within_one_chunk():
    receiver, broadcast, pictures = Receiver(1), Broadcast(), []
    for sends_metadata in (True, False, True):
        broadcast.sends_metadata = sends_metadata
        pictures += broadcast.pictures(*AIRING)
    receiver.play([b"".join(pictures)])
    receiver.wait(3)
    assert receiver.events == [("1", start, start + 3.8) for start in (6, 22, 38)]


def test_foreign_klv_and_corrupt_items_do_no_harm():
    receiver, pictures = Receiver(1), Broadcast().pictures(*AIRING)
    pictures[10] = pictures[10][:-9] + b"corrupted"
    pictures[20] += Packetizer(0x102).pes(build_pes(0xFC, b"\x06\x0e\x2b\x34" + bytes(40), 0))
    receiver.play(pictures)
    assert receiver.events == [("1", 6, 9.8)]
    assert receiver.channel.counts["corrupt_metadata"] == 1


def test_of_two_annotations_one_is_used_and_then_the_other():
    class Twice(Broadcast):
        @property
        def pmt(self):
            pmt = super().pmt
            return replace(pmt, streams=(*pmt.streams, replace(pmt.streams[-1], pid=0x202)))

    first, second = Twice(), Broadcast(pid=0x200)
    second.has_tables, second.lag = False, 4
    receiver = Receiver(1, analyse=False)
    receiver.play(multiplexed([first, second], AIRING, AIRING))
    assert receiver.channel.counts["sframes"] == 16 * 5 - first.lag
    first.sends_metadata = False
    receiver.play(multiplexed([first, second], AIRING, AIRING))
    assert receiver.events == [("1", 6, 9.8), ("1", 22, 25.8)]


def test_scrambled_video_with_clear_metadata_is_watched():
    receiver, broadcast = Receiver(1), Broadcast()
    broadcast.is_scrambled = True
    receiver.play(broadcast.pictures(*AIRING))
    assert (receiver.events, receiver.channel.state) == ([("1", 6, 9.8)], State.ANNOTATED)


@both_kinds
def test_a_stream_without_tables_is_watched(annotated):
    receiver, broadcast = Receiver(1), Broadcast(annotated=annotated)
    broadcast.has_tables = False
    receiver.play(broadcast.pictures((1, 4), (0, 6)))
    assert receiver.events == [("1", 0, 3.8)]


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"is_scrambled": True}, State.SCRAMBLED),
        ({"has_video": False}, State.NO_VIDEO),
        ({"program": 2, "pid": 0x200, "pat": {2: 0x99}}, State.NO_PROGRAM),
    ],
)
def test_a_channel_that_cannot_be_watched_has_a_named_state_and_recovers(change, state):
    receiver, broadcast = Receiver(1, programs=[1]), Broadcast(annotated=False)
    receiver.play(broadcast.pictures((1, 4)))
    before = {name: getattr(broadcast, name) for name in change}
    vars(broadcast).update(change)
    receiver.play(broadcast.pictures((1, 10)))
    assert (receiver.channel.state, len(receiver.reports)) == (state, 1)
    vars(broadcast).update(before)
    receiver.play(broadcast.pictures(*AIRING))
    assert (receiver.channel.state, receiver.events[1]) == (State.PLAIN, ("1", 20, 23.8))


def test_silence_and_rubbish_have_named_states():
    receiver = Receiver()
    receiver.wait(1)
    assert receiver.channel.state == State.STARTING
    receiver.wait(4)
    assert receiver.channel.state == State.NO_SIGNAL
    receiver.play([b"<html>" * 300] * 4)
    assert receiver.channel.state == State.NOT_TS


def test_programmes_of_one_multiplex_are_watched_apart():
    broadcasts = [Broadcast(n, 0x100 * n, n * 10**8, annotated=n == 1) for n in (1, 2)]
    receiver = Receiver(1, 2, programs=[1, 2])
    receiver.play(multiplexed(broadcasts, AIRING, [(0, 9), (2, 3), (0, 4)]))
    assert receiver.events == [("1", 6, 9.8), ("2", 9, 11.8)]


def test_the_first_clear_programme_is_chosen_and_the_rest_take_no_memory():
    broadcasts = [Broadcast(n, 0x100 * n, annotated=False) for n in (1, 2, 3)]
    broadcasts[0].is_scrambled = True
    receiver = Receiver(1)
    receiver.play(multiplexed(broadcasts, [(0, 16)], AIRING, [(0, 16)]))
    assert (receiver.channel.programme.pmt.program, receiver.events) == (2, [("1", 6, 9.8)])
    ring = receiver.multiplex.ring
    assert set(ring.read(ring.end - 100, ring.end)[:, 1] & 0x1F) == {2}
    added = receiver.multiplex.follow(Matcher(filters_for()), 3)
    receiver.channels.append(added)
    receiver.play(multiplexed(broadcasts, *[[(0, 2)]] * 3))
    assert added.state == State.PLAIN


def test_the_ring_holds_the_look_back_and_never_passes_its_cap():
    receiver, broadcast = Receiver(policy=CutPolicy(default=Padding(19, 0))), Broadcast()
    ring, per_second = receiver.multiplex.ring, 5 * 8 * 188
    receiver.play(broadcast.pictures((0, 120)))
    assert 30 * per_second < ring.size_bytes < 33 * per_second
    ring.max_bytes = 5 * per_second
    receiver.play(broadcast.pictures((0, 2)))
    assert ring.size_bytes <= ring.max_bytes
    assert receiver.multiplex.counts["ring_overruns"] > 0


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("spts_scrambled.ts", State.SCRAMBLED),
        ("mpts_11prog_scrambled.ts", State.SCRAMBLED),
        ("radio_mp3_id3.ts", State.PLAIN),
        ("teletext_only.ts", State.NO_VIDEO),
        ("ac3_no_video_packets.ts", State.NO_VIDEO),
        ("eit_schedule.ts", State.NO_PROGRAM),
        ("nopsi_1440x1080i.ts", State.PLAIN),
        ("hevc_2160p_scte35pid.ts", State.PLAIN),
        ("bdav_192byte_ac3.m2ts", State.PLAIN),
        ("mpts_2prog_clear_1080i.ts", State.PLAIN),
    ],
)
def test_real_captures_reach_their_states(shared_data, name, state):
    receiver, data = Receiver(analyse=False), (shared_data / "captures" / name).read_bytes()
    step = len(data) // 26 + 1
    receiver.play([data[at : at + step] for at in range(0, len(data), step)])
    assert receiver.channel.state == state
