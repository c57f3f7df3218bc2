"""Real channels, fed by hand, whose decoders share real processes."""

import asyncio
import os
import signal
import time

import numpy as np
import psutil
import pytest
import pytest_asyncio

from stbfilter.daemon import conditions, jobs, pool
from stbfilter.daemon.analysis import ChannelAnalysis
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.pool import Pool
from stbfilter.engine.multiplex import Multiplex
from stbfilter.engine.reception import Delivery
from stbfilter.errors import StbfilterError
from tests.support import footage
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

SECONDS, STEPS = 8, 16
analyse = jobs.analyse


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return {
        codec: footage.video(
            folder / f"{codec}.ts",
            [(2, SECONDS)],
            fps=25,
            size=(160, 90),
            codec=codec,
            sound=True,
            mux_options={"muxrate": "1000000"},
        ).read_bytes()
        for codec in ("libx264", "mpeg2video")
    }


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def decoders():
    decoders = Pool(size=1)
    await decoders.run(300, os.getpid)  # a first start compiles
    yield decoders
    decoders.close()


class Plain:
    """A plain channel and its analysis."""

    def __init__(self, data, decoders, budget):
        self._data, self._multiplex = data, Multiplex(delivery=Delivery.DATAGRAMS)
        self._channel = self._multiplex.follow(None)
        self.analysis = ChannelAnalysis(self._channel, decoders, budget)
        self.times_s, self._fed = [], 0

    def step(self, until_s):
        """One round, which takes in the next part of the stream unless that is past the time."""
        size = -(-len(self._data) // STEPS)
        is_due = self._fed * SECONDS / STEPS < until_s
        now_s = (self._fed + is_due) * SECONDS / STEPS
        if is_due:
            self._multiplex.feed_bytes(self._data[self._fed * size :][:size], now_s)
            self._fed += 1
        ((_, update),) = self._multiplex.collect(now_s, now_s)
        self.times_s += update.frames["time_s"].tolist()
        self.analysis.take(update.coded, time.monotonic())

    def is_whole(self, until_s):
        """Whether the S-frames have nearly reached that time. None may be missing or doubled."""
        assert np.diff(self.times_s) == pytest.approx(0.2, abs=0.17)
        return len(self.times_s) > 5 * (until_s - 2)

    @property
    def crashes(self):
        return self.analysis.counts["decoder_crashes"]


@pytest_asyncio.fixture(loop_scope="module")
async def channels(streams, decoders):
    """Two of H.264, and one of MPEG-2."""
    budget, codecs = Budget(8), ("libx264", "libx264", "mpeg2video")
    channels = [Plain(streams[codec], decoders, budget) for codec in codecs]
    yield channels
    for channel in channels:
        channel.analysis.close()
    await asyncio.sleep(0)


async def play(channels, until_s, whole):
    def has_played():
        for channel in channels:
            channel.step(until_s)
        return all(channel.is_whole(until_s) for channel in whole)

    await until(has_played, 60)


async def shared_pid(decoders):
    seat = decoders.seat(0, is_alone=False)
    try:
        return await seat.worker.run(60, os.getpid)
    finally:
        decoders.vacate(seat)


def crash_on_mpeg_2(seat, run):
    if run.video_codec == "mpeg2video" and any(unit.pts > 5 * 90000 for unit in run.video):
        os.kill(os.getpid(), signal.SIGKILL)
    return analyse(seat, run)


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
async def test_a_shared_process_that_dies_or_hangs_costs_no_s_frame(
    channels, decoders, harm, monkeypatch
):
    await play(channels, 4, channels)
    monkeypatch.setattr(pool, "SHARED_LIMIT_S", 2)
    pid = await shared_pid(decoders)
    family = psutil.Process(pid).parent().children()
    assert [each.pid for each in family if each.status() != psutil.STATUS_ZOMBIE] == [pid]
    os.kill(pid, harm)
    await play(channels, SECONDS, channels)
    assert {channel.analysis.condition for channel in channels} == {conditions.ANALYSING}
    assert await shared_pid(decoders) != pid


async def test_a_stream_that_crashes_every_decoder_fails_alone(channels, monkeypatch):
    monkeypatch.setattr(jobs, "analyse", crash_on_mpeg_2)
    await play(channels, 4, channels)
    *good, bad = channels
    await play(channels, SECONDS, good)
    await until(lambda: bad.step(SECONDS) or bad.analysis.condition == conditions.DECODER_DIED)
    assert [channel.crashes for channel in channels] == [0, 0, 2]


async def test_workers_give_way_and_have_a_limit_of_memory(decoders):
    assert await decoders.run(60, os.nice, 0) == 19
    seat = decoders.seat(0, is_alone=True)
    assert await seat.worker.run(60, os.nice, 0) == min(os.nice(0) + 10, 19)
    decoders.vacate(seat)
    with pytest.raises(StbfilterError, match="GiB of memory"):
        await decoders.run(60, bytearray, 5 << 30)
