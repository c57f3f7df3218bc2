"""Pacing, judged on a made-up clock."""

import numpy as np
import pytest

from stbfilter.headend.batch import TimedPackets
from stbfilter.headend.schedule import Pacer, Schedule
from stbfilter.ts.clock import PCR_HZ, PCR_WRAP, build_pcr
from stbfilter.ts.packet import NULL_PACKET, Packetizer, as_packets, build_packet
from stbfilter.ts.pes import build_pes


def clocked(seconds, pid=0x100):
    """Ten packets for each PCR."""
    marks = (build_packet(pid, 0, b"", adaptation=build_pcr(round(s * PCR_HZ))) for s in seconds)
    return b"".join(mark + NULL_PACKET * 9 for mark in marks)


def batch_of(data):
    return TimedPackets.from_rows(as_packets(data), 0)


def times(data, step=7):
    schedule, whole = Schedule(), batch_of(data)
    timed = [schedule.feed(whole[at : at + step]) for at in range(0, len(whole), step)]
    joined = TimedPackets.join([batch for batch in (*timed, schedule.flush()) if batch])
    assert joined.packets.tobytes() == data
    return joined.times_s


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize("jump_s", [0, -500, 9, 3600])
def test_packets_are_spread_evenly_through_wraps_and_jumps(step, jump_s):
    seconds = PCR_WRAP / PCR_HZ - 0.2 + np.arange(20) * 0.04
    seconds[10:] += jump_s
    assert np.diff(times(clocked(seconds), step)) == pytest.approx(0.004, abs=1e-4)


def test_rare_pcrs_still_give_the_rate():
    assert np.diff(times(clocked([0, 6, 12, 18]))) == pytest.approx(0.6, abs=0.02)


def test_a_clock_that_stands_still_gives_no_flood():
    assert np.diff(times(clocked([5] * 9))) == pytest.approx(188 * 8 / 2e6)


def test_another_clock_takes_over_when_the_first_stops():
    seconds = np.arange(100) * 0.04
    spent = times(clocked(seconds) + clocked(seconds + 77, pid=0x200))
    assert np.diff(spent[-500:-10]) == pytest.approx(0.004, abs=1e-6)


def test_without_a_pcr_the_decoding_stamps_give_the_rate():
    writer = Packetizer(0x100)
    data = b"".join(writer.pes(build_pes(0xE0, bytes(354), 3600 * n)) for n in range(20))
    assert np.diff(times(data)) == pytest.approx(0.02, abs=0.001)


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_live_output_is_even_and_keeps_its_delay_for_hours(drift):
    pacer, random, due_s = Pacer(1.0), np.random.default_rng(1), []
    batch, sent_s = batch_of(NULL_PACKET), np.arange(0, 7200, 0.5)
    for time_s in sent_s:
        batch.times_s[:] = time_s * (1 + drift)
        due_s.append(pacer.place(batch, time_s + random.uniform(0, 0.2), pushed=True).end_s)
    assert np.diff(due_s) == pytest.approx(0.5, abs=0.002)
    assert (due_s - sent_s)[600:] == pytest.approx(1.1, abs=0.03)


@pytest.mark.parametrize("pushed", [False, True])
def test_after_an_outage_the_delay_is_restored(pushed):
    pacer, batch = Pacer(1.0), batch_of(NULL_PACKET)
    assert [pacer.place(batch, now_s, pushed).end_s for now_s in (10, 50)] == [11, 51]
