"""Trouble on one channel, or a shortage, costs no more than it must.

The daemon runs inside the test here, so that the test can cause the trouble.
"""

import asyncio
import contextlib
import functools
import shutil
import time
from itertools import pairwise
from pathlib import Path

import uvloop

from stbfilter.backoff import Restarts
from stbfilter.config.lineup import load_config
from stbfilter.daemon import watcher
from stbfilter.daemon.daemon import Daemon
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.net.receive import UdpReceiver
from stbfilter.storage.coverage import unwatched
from stbfilter.storage.events import Selection
from stbfilter.storage.filter_use import BAD_EXAMPLE
from stbfilter.storage.report import report
from tests.support.namespace import in_namespace
from tests.support.receiver import playback_errors
from tests.support.sending import chunks, play, sender
from tests.support.waiting import until

CHANNELS = {"one": "udp://239.1.1.1:5000", "two": "udp://239.1.1.2:5000"}


def on_uvloop(test):
    @functools.wraps(test)
    def run(**fixtures):
        uvloop.run(test(**fixtures))

    return in_namespace(run)


@contextlib.asynccontextmanager
async def running(receiver, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", receiver.environment["CACHE_DIRECTORY"])
    async with Daemon(load_config(receiver.config)) as daemon:
        await until(lambda: not any(one.error for one in daemon.filters().values()), 200)
        yield daemon


async def send(datagrams, seconds, groups=("239.1.1.1", "239.1.1.2")):
    await asyncio.to_thread(play, [(sender(group), datagrams) for group in groups], seconds)


def filters_found(receiver, channel):
    return [event.filter for event in receiver.events(channel)]


@on_uvloop
async def test_an_internal_error_restarts_only_its_own_source(
    tmp_path, receiver_in, media, monkeypatch
):
    receiver, datagrams = receiver_in(tmp_path, CHANNELS), chunks(media.annotated)
    feed = Multiplex.feed_datagrams

    def feed_or_fail(self, slots, lengths, now_s):
        assert lengths.min() > 1
        feed(self, slots, lengths, now_s)

    monkeypatch.setattr(Multiplex, "feed_datagrams", feed_or_fail)
    monkeypatch.setattr(watcher, "RESTART_S", (1, 1))
    async with running(receiver, monkeypatch) as daemon:
        await send(datagrams[:950], 0.3)
        await until(lambda: len(receiver.events()) == 2)
        sender("239.1.1.1").send(b"!")
        await until(lambda: daemon.channels()[0].state == "failed")
        await until(lambda: daemon.channels()[0].state != "failed")
        await send(datagrams[950:], 0.3)
    assert filters_found(receiver, "one") == filters_found(receiver, "two") == ["advert", "card"]
    assert not any(event.open for event in receiver.events())


@on_uvloop
async def test_a_matcher_that_raises_fails_its_own_channel_with_back_off(
    tmp_path, receiver_in, media, monkeypatch
):
    receiver = receiver_in(tmp_path, dict.fromkeys(["bad", "good"], CHANNELS["one"]))
    waits = []

    class Faulty(Matcher):
        def __init__(self, filters, name, can_look):
            super().__init__(filters, name, can_look)
            if name == "bad":
                self.feed = lambda frames: 1 / 0

    class Noted(Restarts):
        def wait_s(self, lived_s):
            waits.append(super().wait_s(lived_s))
            return waits[-1]

    monkeypatch.setattr(watcher, "Matcher", Faulty)
    monkeypatch.setattr(watcher, "Restarts", Noted)
    monkeypatch.setattr(watcher, "RESTART_S", (0.1, 60))
    async with running(receiver, monkeypatch) as daemon:
        began = time.time()
        for count in (1, 2):
            await send(chunks(media.plain), 0.3, ["239.1.1.1"])
            await until(lambda count=count: len(waits) == count, 200)
            assert daemon.channels()[0].state == "failed"
            await asyncio.sleep(1)
        await until(lambda: len(receiver.events("good")) == 4)
    gaps = receiver.query(unwatched, ["bad"], began, time.time())["bad"]
    assert waits == [0.1, 0.2] and "failed" in {gap.cause for gap in gaps}
    assert all(earlier.end == later.start for earlier, later in pairwise(gaps))


@on_uvloop
async def test_the_usual_small_socket_buffer_loses_nothing_at_8_mbit_s(
    tmp_path, receiver_in, media, monkeypatch
):
    small = functools.partial(UdpReceiver, wanted_buffer_bytes=212_992)
    monkeypatch.setattr("stbfilter.net.udp.UdpReceiver", small)
    datagrams, target = chunks(media.annotated), sender("239.1.1.1")
    async with running(receiver_in(tmp_path, CHANNELS), monkeypatch) as daemon:
        # Sent from the daemon's own loop, so that a busy machine delays both alike.
        for at in range(0, len(datagrams), 8):
            play([(target, datagrams[at : at + 8])], seconds=0)
            await asyncio.sleep(0.01)
        await until(lambda: daemon.channels()[0].received_bytes == len(media.annotated))
        assert daemon.channels()[0].errors["local_drops"] == 0


@on_uvloop
async def test_the_look_back_of_all_channels_stays_under_its_cap(
    tmp_path, receiver_in, media, monkeypatch
):
    groups = [f"239.1.1.{number}" for number in range(40)]
    channels = {group: f"udp://{group}:5000" for group in groups}
    receiver = receiver_in(tmp_path, channels, look_back_memory="8 MB")
    async with running(receiver, monkeypatch) as daemon:
        sending = asyncio.create_task(send(chunks(media.annotated), 2, groups))
        held = []
        await until(lambda: held.append(daemon.figures().look_back_bytes) or sending.done())
        await until(lambda: "raise look_back_memory" in str(daemon.figures().alarms))
    assert 4e6 < max(held) <= 8e6
    assert all(filters_found(receiver, group) == ["advert", "card"] for group in groups)


@on_uvloop
async def test_a_long_recording_resumes_in_a_new_file_when_the_disk_is_back(
    tmp_path, receiver_in, media, monkeypatch, program
):
    program("ffmpeg")
    (disk := tmp_path / "disk").write_text("a file is in the folder's place")
    filters = [{"clip": media.advert, "after": 60}]
    receiver = receiver_in(tmp_path, CHANNELS, filters=filters, recordings={"folder": disk})
    datagrams = chunks(media.annotated)
    async with running(receiver, monkeypatch) as daemon:
        await until(lambda: daemon.figures().alarms)
        await send(datagrams[:900], 0.3, ["239.1.1.1"])
        await until(receiver.events)
        disk.unlink()
        disk.mkdir()
        await until(lambda: not daemon.figures().alarms)
        await asyncio.sleep(2.5)  # After a pause, what follows is taken as one burst.
        await send(datagrams[900:], 1, ["239.1.1.1"])
    (file,) = disk.rglob("*.ts")
    assert (filters_found(receiver, "one"), playback_errors(file)) == (["advert"], "")


@on_uvloop
async def test_a_bad_example_is_reported_and_used_once_it_is_mended(
    tmp_path, receiver_in, media, monkeypatch
):
    (broken := tmp_path / "broken.jpg").write_text("not a picture")
    filters = [*media.filters, {"image": broken}, {"clip": Path("absent.mp4")}]
    receiver = receiver_in(tmp_path, CHANNELS, filters=filters)
    monkeypatch.setenv("CACHE_DIRECTORY", receiver.environment["CACHE_DIRECTORY"])
    monkeypatch.setattr("stbfilter.daemon.library.RETRY_S", 0.1)
    async with Daemon(load_config(receiver.config)) as daemon:

        def failed():
            return {name: one.error for name, one in daemon.filters().items() if one.error}

        await until(lambda: "being analysed" not in str(failed()), 200)
        assert list(failed()) == ["broken", "absent"]
        assert "broken.jpg" in failed()["broken"] and "absent.mp4" in failed()["absent"]
        shutil.copy(media.card, broken)
        await until(lambda: list(failed()) == ["absent"])
        await send(chunks(media.annotated), 0.5, ["239.1.1.1"])
    assert sorted(filters_found(receiver, "one")) == ["advert", "broken", "card"]
    rows = receiver.query(lambda db: list(report(db, Selection(), None)))
    unusable = {row.filter for row in rows if BAD_EXAMPLE in row.causes}
    assert "absent" in unusable and unusable <= {"absent", "broken"}
