"""A box whose clock is wrong, at a start or later."""

import asyncio
import time
from contextlib import closing
from datetime import UTC

import pytest

from stbfilter.storage import clock, database
from stbfilter.storage.coverage import unwatched
from stbfilter.storage.eras import WRONG_CLOCK
from stbfilter.storage.events import Event, Selection
from stbfilter.storage.filter_use import Scope, filter_spans
from stbfilter.storage.report import report
from tests.support.store import NOW, PACKET, air, running, settings, stored
from tests.support.waiting import until

DAY = 86400
YEARS_AHEAD = NOW + 3000 * DAY


class Box:
    """Its `true` time passes only as it is told to."""

    def __init__(self, monkeypatch, folder):
        self.true, self.error_s, self.booted, self.boots = NOW, 0, NOW - DAY, 0
        self.folder, self.config = folder, settings(folder, max_age="30 days")
        fresh_era = clock.fresh_era
        monkeypatch.setattr(time, "time", lambda: self.true + self.error_s)
        monkeypatch.setattr(clock, "_read", lambda: (time.time(), self.booted + self.error_s))
        monkeypatch.setattr(clock, "_SYNCHRONISED", folder / "synchronized")
        monkeypatch.setattr(
            "stbfilter.storage.opening.fresh_era",
            lambda ids: fresh_era(ids)._replace(boot=str(self.boots)),
        )

    def set_clock(self, wall=None):
        self.error_s = 0 if wall is None else wall - self.true

    def reboot(self, after_s, wall=None):
        self.true += after_s
        self.booted, self.boots = self.true - 20, self.boots + 1
        self.set_clock(wall)

    async def watch(self, store, filters=("advert",)):
        """An airing, within 20 s of watching."""
        store.watch.set("News", None)
        store.save_filter_use(dict.fromkeys(filters, Scope()))
        self.true += 10
        await air(store, time.time())
        self.true += 10
        store.watch.beat()
        await until(lambda: not any(one.open for one in stored(self.folder)[1]))
        await asyncio.sleep(0.15)  # several rounds of upkeep

    def query(self, function, *arguments):
        with closing(database.connect_to_read(self.folder)) as db:
            return function(db, *arguments)

    def starts(self):
        events, recordings = stored(self.folder)
        assert sorted(e.start - 5 for e in events) == sorted(r.start for r in recordings)
        return [event.start - NOW for event in events]


@pytest.fixture
async def box(monkeypatch, tmp_path):
    """It has recorded one airing, 10 s after NOW."""
    box = Box(monkeypatch, tmp_path)
    async with running(box.config) as store:
        await box.watch(store)
        assert not store.alarms
    return box


@pytest.mark.parametrize("wrong", [YEARS_AHEAD, 100, NOW - DAY])
async def test_a_wrong_start_deletes_nothing_and_is_redated_when_the_clock_is_set(box, wrong):
    def yesterday(db):
        since = NOW if wrong == NOW - DAY else NOW - DAY  # or from before the first start
        return list(report(db, Selection(since=since, until=NOW + DAY), UTC, NOW + 3 * DAY))

    before = box.query(yesterday)
    box.reboot(2 * DAY - 20, wrong)
    async with running(box.config) as store:
        await box.watch(store, filters=["late"])
        assert "nothing is deleted by age" in store.alarms["clock"]
        assert box.query(yesterday) == before
        box.set_clock()
        await until(lambda: not store.alarms)
        await box.watch(store, filters=["late"])
    assert box.query(yesterday) == before
    assert box.starts() == [10, 2 * DAY + 10, 2 * DAY + 30]
    back = NOW + 2 * DAY
    assert box.query(unwatched, ["News"], back, back + 40) == {"News": []}
    assert [span[:2] for span in box.query(filter_spans, "late", 0, back + 40)] == [
        (back, back + 40)
    ]
    assert [span[:2] for span in box.query(filter_spans, "advert", 0, back + 40)] == [(NOW, back)]


async def test_a_first_start_in_1970_keeps_its_recording(monkeypatch, tmp_path):
    box = Box(monkeypatch, tmp_path)
    box.set_clock(100)
    async with running(box.config) as store:
        await box.watch(store)
        box.set_clock()
        await box.watch(store)
    assert box.starts() == [10, 30]


async def test_a_clock_that_was_saved_at_shutdown_is_set_soon_after_the_boot(box):
    box.reboot(DAY - 20, NOW + 30)
    async with running(box.config) as store:
        await box.watch(store)
        box.set_clock()
        await box.watch(store)
        assert not store.alarmed
    assert box.starts() == [10, DAY + 10, DAY + 30]


async def test_a_jump_of_years_soon_after_the_boot_is_no_setting(box):
    box.reboot(DAY - 20)
    async with running(box.config) as store:
        await box.watch(store)
        box.set_clock(YEARS_AHEAD)
        await until(lambda: "clock" in store.alarms)
    assert box.starts() == [10, DAY + 10]


async def test_what_is_open_across_a_jump_keeps_its_true_time(box):
    async with running(box.config) as store:
        take = store.recorder.start("News", "advert", None, time.time() - 5)
        event = Event(store.new_event_id(), "News", "advert", time.time(), time.time(), 1, True)
        store.save_event(event)
        box.set_clock(YEARS_AHEAD)
        take.write(PACKET, time.time())
        take.close()
        store.save_event(event._replace(start=time.time(), end=time.time(), open=False))
        await box.watch(store)
        assert "clock" in store.alarms
        box.set_clock()
        await until(lambda: not store.alarms)
    assert box.starts() == [10, 20, 30]


@pytest.mark.parametrize("wrong", [YEARS_AHEAD, 100])
@pytest.mark.parametrize("reboots", [False, True])
async def test_a_clock_that_is_set_between_runs(box, wrong, reboots):
    box.reboot(DAY - 20, wrong)
    async with running(box.config) as store:
        await box.watch(store)
    if reboots:
        box.reboot(100)
    else:
        box.true += 100
        box.set_clock()
    async with running(box.config) as store:
        await box.watch(store)
        assert not store.alarmed
    # After a reboot its true time is unknown, so it does not count as watched.
    began = DAY + 100 * reboots
    assert box.starts() == [10, began + 10, DAY + 130]
    gaps = box.query(unwatched, ["News"], NOW + began, NOW + began + 20)["News"]
    assert [gap.cause for gap in gaps] == [WRONG_CLOCK] * reboots


async def test_doubt_outlasts_a_restart_and_ends_when_the_user_confirms(box):
    box.reboot(40 * DAY)
    for _ in range(2):
        async with running(box.config) as store:
            await box.watch(store)
            assert "clock" in store.alarms
    assert len(stored(box.folder)[1]) == 3
    async with running(box.config) as store:
        (box.folder / clock.CONFIRMATION).touch()
        await until(lambda: not store.alarms and len(stored(box.folder)[1]) == 2)


async def test_doubt_ends_once_the_clock_has_run_for_max_age(box):
    box.reboot(40 * DAY)
    async with running(box.config) as store:
        box.true += 29 * DAY
        await box.watch(store)
        assert len(stored(box.folder)[1]) == 2
        box.true += 2 * DAY
        await until(lambda: not store.alarms and len(stored(box.folder)[1]) == 1)
