"""The receiver's keeping of the history: its batches, its limits, and a clock that is wrong."""

import shutil
import time
from contextlib import asynccontextmanager

import pytest

from stbfilter.config.receiver import Config
from stbfilter.daemon.history import HEADROOM_BYTES, NO_ROOM, Keeper
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.limits import keep_within
from tests.history.test_segments import noise
from tests.storage.test_clock import DAY, YEARS_AHEAD, Box
from tests.support.store import NOW, running


@pytest.fixture
def box(monkeypatch, tmp_path):
    return Box(monkeypatch, tmp_path)


@asynccontextmanager
async def keeping(box):
    async with running(box.config) as store:
        keeper = Keeper(box.config, store.clock)
        keeper.source = keeper.tap("One", lambda time_s: time_s + box.error_s)
        yield keeper
        store.watch.beat()
        await keeper.write()


async def watch(box, keeper, seconds):
    """Returns the most seconds that were ever not on the disk."""
    most_s, began = 0, box.true
    for second in range(seconds):
        keeper.source.add(noise(5, box.true, second), box.true)
        box.true += 1
        if second % 4 == 0:
            on_disk = len(keeper.history.frames("One", began + box.error_s)) / 5
            most_s = max(most_s, box.true - began - on_disk)
            await keeper.write(box.true)
    return most_s


def seconds_kept(box):
    times = History(box.config.history_dir).frames("One")["time_s"][::50] - NOW
    return [round(each) for each in times]


async def test_a_kill_loses_at_most_a_minute_and_writes_are_whole_blocks(box):
    async with keeping(box) as keeper:
        assert await watch(box, keeper, 110) <= 60
        [segment] = keeper.history.segments("One")
        assert segment.records()["rows"].tolist() == [240, 240]
    assert seconds_kept(box) == list(range(0, 110, 10))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("wrong", [YEARS_AHEAD, 100])
async def test_a_wrong_clock_deletes_nothing_and_what_it_kept_is_redated(box, wrong, restarts):
    async with keeping(box) as keeper:
        await watch(box, keeper, 10)
    box.reboot(DAY - 10, wrong)
    async with keeping(box) as keeper:
        await watch(box, keeper, 10)
        if not restarts:
            box.set_clock()
            await watch(box, keeper, 10)
    if restarts:
        box.set_clock()
        async with keeping(box) as keeper:
            await watch(box, keeper, 10)
    assert seconds_kept(box) == [0, DAY, DAY + 10]


def days_of_history(folder, days):
    history = History(folder)
    for day in range(days):
        HistoryWriter(history, "One").write(noise(240, NOW + day * DAY))
    return history


@pytest.mark.parametrize(
    ("max_days", "max_size", "now", "left"),
    [
        (2.5, 1e9, NOW + 5 * DAY, [3, 4]),
        (30, 60_000, NOW + 5 * DAY, [2, 3, 4]),
        (2.5, 1e9, None, [0, 1, 2, 3, 4]),
        (30, 1e9, YEARS_AHEAD, [0, 1, 2, 3, 4]),  # even if the jump was taken for the truth
    ],
)
def test_the_oldest_goes_first(tmp_path, max_days, max_size, now, left):
    history = days_of_history(tmp_path, 5)
    holdings = keep_within(history, max_days * DAY, max_size, 0, now)
    assert [(each.start_utc - NOW) / DAY for each in history.segments("One")] == left
    assert holdings.since_utc == NOW + left[0] * DAY


async def test_it_gives_way_before_the_disk_is_full(box, monkeypatch):
    history, usage = days_of_history(box.config.history_dir, 3), shutil.disk_usage("/")
    box.true += 3 * DAY

    def disk_usage(path):
        used = sum(segment.size() for segment in history.all_segments())
        return usage._replace(free=HEADROOM_BYTES + 40_000 - used)

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    async with keeping(box) as keeper:
        await keeper.write(time.time())
        assert keeper.problem == NO_ROOM and keeper.holdings.since_utc == NOW + DAY
        await keeper.write(time.time())
        assert keeper.problem is None


def test_it_is_on_by_default_and_can_be_turned_off():
    history = Config().history
    assert (history.enabled, history.max_age_s, history.max_size_bytes) == (True, 30 * DAY, 5e9)
    assert not Config(history=False).history.enabled and not Config(history="off").history.enabled
    with pytest.raises(ValueError, match="the least is 1h"):
        Config(history={"max_age": 30})
