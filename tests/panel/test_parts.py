"""The parts of the panel that need no daemon."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from stbfilter.errors import StbfilterError
from stbfilter.panel import attempts, lanes
from stbfilter.panel.aired import AiredPictures
from stbfilter.panel.attempts import Attempts
from stbfilter.panel.cache import FileCache
from stbfilter.panel.jobs import examples
from stbfilter.panel.pictures import Thumbnails
from stbfilter.panel.refusal import Refusal
from stbfilter.storage.events import Event
from tests.support import footage
from tests.support.waiting import until


def test_guesses_are_limited_by_address_until_the_window_has_passed():
    limit = Attempts()
    waits = [limit.begin("a", now_s) for now_s in range(6)]

    assert waits == [0, 0, 0, 0, 0, attempts.WINDOW_S - 5]
    assert limit.begin("b", 6) == 0
    assert limit.begin("a", attempts.WINDOW_S) == 0


def test_many_addresses_share_one_limit():
    limit = Attempts()
    allowed = [limit.begin(str(address), 0) == 0 for address in range(1000)]
    assert sum(allowed) == attempts.MAX_IN_ALL


def test_a_login_clears_only_its_own_address():
    limit = Attempts()
    for address in "ab" * 5:
        limit.begin(address, 0)
    limit.succeeded("a")
    assert (limit.begin("a", 1), limit.begin("b", 1)) == (0, attempts.WINDOW_S - 1)


def test_the_cache_drops_its_oldest_files_to_stay_in_its_limit(tmp_path):
    cache = FileCache(tmp_path, max_bytes=1000)
    for number in range(50):
        cache.write(str(number), bytes(100))
        os.utime(tmp_path / str(number), (number, number))
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1000

    assert (cache.read("0"), cache.read("49")) == (None, bytes(100))


def test_a_cache_that_cannot_be_written_is_only_empty(tmp_path):
    (tmp_path / "file").touch()
    cache = FileCache(tmp_path / "file" / "cache", max_bytes=1000)
    cache.write("x", b"x")
    assert cache.read("x") is None


async def test_a_lane_stays_bounded_when_its_callers_leave(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_WAITING", 3)
    started, finish = [], asyncio.Event()

    async def run_job(_limit_s, job):
        started.append(job)
        await finish.wait()
        return job

    lane = lanes.JobLane(SimpleNamespace(run_job=run_job), at_once=1, limit_s=1)
    running, dropped, last = (asyncio.create_task(lane.run(job)) for job in "abc")
    await until(lambda: started)
    with pytest.raises(Refusal, match="too much"):
        await lane.run("d")

    running.cancel()
    dropped.cancel()
    await until(dropped.done)
    assert started == ["a"]
    finish.set()
    assert (await last, started) == ("c", ["a", "c"])


async def test_a_logged_event_keeps_its_picture_when_the_look_back_has_moved_on(tmp_path):
    """Here a stream, and the picture made of it, is the text of its moment."""

    async def run_job(_limit_s, _job, stream, _at_s):
        return stream

    control = SimpleNamespace(
        config=SimpleNamespace(cache_dir=tmp_path),
        filters=dict,
        run_job=run_job,
        stream_around=lambda _, at: (b"%g" % at, 0) if at >= oldest else None,
    )
    lane = lanes.JobLane(control, at_once=1, limit_s=1)
    aired = AiredPictures(control, lane, Thumbnails(control, lane))
    decoding = asyncio.create_task(aired.run())
    event = Event(1, "News", "short cut", 100, 103, 1, open=True, best_s=1)
    late = event._replace(id=2, end=120)
    for oldest, progress in [  # noqa: B007
        (90, event),
        (90, event._replace(best_s=2)),
        (110, event := event._replace(best_s=2, filter="long cut", end=120, open=False)),
        (110, late),
    ]:
        aired.follow(progress)

    oldest = 200
    assert [await aired.picture(one) for one in (event, late)] == [b"102", b"119.5"]
    decoding.cancel()


def test_a_clip_past_the_limit_on_length_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MAX_CLIP_S", 1)
    clip = footage.video(tmp_path / "long.mp4", [(1, 2)])
    with pytest.raises(StbfilterError, match="the panel's limit"):
        examples.admit_example(clip, tmp_path)
