import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.errors import StbfilterError
from stbfilter.storage import database, definitions, recorder
from stbfilter.storage.coverage import NOT_RUNNING, unwatched
from stbfilter.storage.events import Event
from stbfilter.storage.folder import CATALOGUE
from stbfilter.storage.recordings import delete_recording, set_pinned
from stbfilter.storage.retention import enforce_limits, forget_missing
from stbfilter.storage.snapshots import SNAPSHOT
from tests.support.namespace import in_namespace
from tests.support.store import NOW, PACKET, air, fill, mount_disk, running, settings, stored
from tests.support.waiting import until


async def test_an_event_leads_to_its_recording_and_nothing_is_overwritten(tmp_path):
    async with running(settings(tmp_path, file_name="{channel}/{filter}")) as store:
        await air(store, packets=3)
        await air(store, packets=4)
    events, recordings = stored(tmp_path)
    files = [Path(event.recording) for event in events]
    assert [file.name for file in files] == ["advert.ts", "advert-2.ts"]
    assert [file.read_bytes() for file in files] == [PACKET * 3, PACKET * 4]
    assert [e.recording_offset_s for e in events] == [5, 5]
    assert [(r.size_bytes, r.open) for r in recordings] == [(564, False), (752, False)]


async def test_a_name_that_the_disk_refuses_does_not_stop_recording(tmp_path):
    async with running(settings(tmp_path, file_name="{channel}/{filter}")) as store:
        (tmp_path / "recordings/Télé").touch()
        await air(store, channel="Télé")
    assert stored(tmp_path)[0][0].recording == str(tmp_path / "recordings/T_l__advert.ts")


async def test_a_second_receiver_on_the_same_state_is_refused(tmp_path):
    async with running(settings(tmp_path)):
        with pytest.raises(StbfilterError, match="another receiver"):
            async with running(settings(tmp_path)):
                pass


KILLED = """
import asyncio, sys
from stbfilter.config.receiver import Config
from stbfilter.storage.events import Event
from stbfilter.storage.store import open_store

async def main():
    config = Config(state_dir=sys.argv[1], recordings={"min_free": 0})
    tell = lambda rows: print(*(type(row).__name__ for row in rows), sep="\\n", flush=True)
    async with open_store(config, tell, print) as store:
        store.watch.set("News", None)
        take = store.recorder.start("News", "advert", None, 100)
        take.write((b"\\x47" + bytes(range(187))) * 5, 110)
        store.save_event(Event(1, "News", "advert", 101, 109, 1, True, recording_id=take.id))
        await asyncio.sleep(60)
asyncio.run(main())
"""


async def test_a_crash_loses_no_committed_event_and_files_are_recovered(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    child = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    assert {await child.stdout.readline() for _ in range(2)} == {b"Event\n", b"Recording\n"}
    child.send_signal(signal.SIGKILL)
    await child.wait()
    killed_at = time.time()
    (path,) = (tmp_path / "recordings").rglob("*.ts")
    path.write_bytes(PACKET * 7 + bytes(1_000_000))  # what a power cut can leave
    async with running(settings(tmp_path)) as store:
        assert store.new_event_id() == 2
    (event,), (recording,) = stored(tmp_path)
    assert (event.open, event.end, event.recording) == (False, 109, str(path))
    assert (recording.open, recording.size_bytes, path.read_bytes()) == (False, 1316, PACKET * 7)
    with closing(database.connect(tmp_path)) as db:
        gaps = unwatched(db, ["News"], killed_at - 0.001, killed_at)["News"]
    assert [gap.cause for gap in gaps] == [NOT_RUNNING]


async def test_an_event_keeps_a_recording_that_a_crash_left_unlisted(tmp_path):
    async with running(settings(tmp_path)) as store:
        await air(store)
    with closing(database.connect(tmp_path)) as db:
        db.execute("DELETE FROM recordings")
    async with running(settings(tmp_path)):
        pass
    (event,), (recording,) = stored(tmp_path)
    assert (event.recording, recording.pinned) == (recording.path, False)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"rubbish" * 999)])
async def test_a_lost_database_gets_its_recordings_back_and_deletes_nothing(tmp_path, damage):
    config = settings(tmp_path, max_size=1)
    async with running(settings(tmp_path)) as store:
        await air(store, channel="Новости")
    stranger = tmp_path / "recordings/holiday.ts"
    stranger.write_bytes(PACKET)
    damage(tmp_path / database.FILE_NAME)
    damage(tmp_path / SNAPSHOT)
    async with running(config):
        pass
    with closing(database.connect(tmp_path)) as db:
        assert enforce_limits(db, config.recordings, NOW) == []
    (recording,) = stored(tmp_path)[1]
    assert (recording.channel, recording.start, recording.size_bytes) == ("Новости", NOW - 5, 1880)
    assert stranger.exists()


async def test_a_moved_state_folder_keeps_its_recordings_and_filters(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    channel = ChannelConfig(name="24", url="udp://239.0.0.1:1")
    async with running(settings(old)) as store:
        await air(store)
    with closing(database.connect(old)) as db:
        definitions.save_filters(db, [FilterConfig(name="a", clip=old / "a.mp4", after="1m")])
        definitions.save_channels(db, [channel])
    old.rename(new)
    async with running(settings(new)):
        pass
    assert Path(stored(new)[0][0].recording).is_relative_to(new)
    with closing(database.connect(new)) as db:
        assert [(f.clip, f.after_s) for f in definitions.stored_filters(db)] == [
            (new / "a.mp4", 60)
        ]
        assert definitions.stored_channels(db) == [channel]


async def test_limits_delete_the_oldest_but_spare_pins_and_events(tmp_path):
    async with running(settings(tmp_path)) as store:
        for day in range(6):
            await air(store, start=NOW + day * 86400)
    paths = [Path(recording.path) for recording in stored(tmp_path)[1]]
    paths[2].write_bytes(b"edited by its owner")

    def enforce(**limits):
        gone = enforce_limits(db, settings(tmp_path, **limits).recordings, NOW + 5 * 86400)
        return [recording.id for recording in gone]

    with closing(database.connect(tmp_path)) as db:
        set_pinned(db, 1, True)
        assert enforce() == []
        assert enforce(max_age="2.5 days") == [2, 3]
        assert enforce(max_size=3 * 1880) == [4]
        assert [path.exists() for path in paths] == [True, False, True, False, True, True]
        paths[4].unlink()
        assert [recording.id for recording in forget_missing(db)] == [5]
    events = stored(tmp_path)[0]
    assert [bool(event.recording) for event in events] == [True, False, False, False, False, True]


@in_namespace
def test_a_full_disk_raises_an_alarm_logs_events_and_resumes_unaided(tmp_path):
    async def scenario():
        async with running(settings(tmp_path)) as store:
            take = store.recorder.start("News", "advert", None, NOW - 100)
            take.write(PACKET * 100, NOW)
            await until(lambda: store.committed and (tmp_path / "reserve").exists())
            take.write(PACKET * 200_000, NOW)
            await until(lambda: take.broken and "recordings" in store.alarmed)
            await until(lambda: store.recorder.accepting)
            fill(tmp_path / "filler")
            await air(store, start=NOW + 1)
            event = Event(store.new_event_id(), "News", "advert", NOW + 2, NOW + 3, 1)
            while "database" not in store.alarms:
                fill(tmp_path / "filler")
                store.save_event(event)
                await asyncio.sleep(0.02)
            (tmp_path / "filler").unlink()
            await until(lambda: store.recorder.accepting and not store.alarms)
            await air(store, start=NOW + 4)

    mount_disk(tmp_path, "30m")
    asyncio.run(scenario())
    events, recordings = stored(tmp_path)
    assert [event.start - NOW for event in events] == [1, 2, 4]
    assert Path(recordings[0].path).read_bytes() == PACKET * 100
    assert Path(events[-1].recording).read_bytes() == PACKET * 10


async def test_recording_pauses_at_the_free_space_floor(tmp_path):
    async with running(settings(tmp_path, min_free="1000 TB")) as store:
        await until(lambda: "is full" in store.alarms.get("recordings", ""))
        assert (await air(store)).broken
        store.reconfigure(settings(tmp_path))
        await until(lambda: store.recorder.accepting and not store.alarms)
        await air(store, start=NOW + 1)
    assert [bool(event.recording) for event in stored(tmp_path)[0]] == [False, True]


@in_namespace
def test_an_unmounted_disk_is_waited_for_and_its_recordings_are_not_forgotten(tmp_path):
    disk, shelf, state = tmp_path / "disk", tmp_path / "shelf", tmp_path / "state"
    config = settings(state, folder=disk / "tv")

    async def record_once():
        async with running(config) as store:
            await air(store)

    async def start_without_the_disk():
        async with running(config) as store:
            assert "is not mounted" in store.alarms["recordings"]
            await air(store, start=NOW + 1)
            with closing(database.connect(state)) as db:
                assert forget_missing(db) == []
                with pytest.raises(StbfilterError, match="not mounted"):
                    delete_recording(db, stored(state)[1][0])
            assert not list(disk.iterdir())
            bind(shelf, disk)
            await until(lambda: store.recorder.accepting)
            await air(store, start=NOW + 2)

    def bind(source, target):
        subprocess.run(["mount", "--bind", source, target], check=True)

    disk.mkdir()
    mount_disk(shelf, "30m")
    bind(shelf, disk)
    asyncio.run(record_once())
    subprocess.run(["umount", disk], check=True)
    asyncio.run(start_without_the_disk())
    assert [bool(event.recording) for event in stored(state)[0]] == [True, False, True]


async def test_a_stalled_disk_holds_up_no_event_and_takes_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "STALL_S", 0)
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", 10_000)
    async with running(settings(tmp_path)) as store:
        pipe, catalogue = tmp_path / "pipe", tmp_path / "recordings" / CATALOGUE
        os.mkfifo(pipe)
        pipe.replace(catalogue)  # opening it now hangs
        take = store.recorder.start("News", "advert", None, NOW)
        take.write(PACKET, NOW)
        await until(lambda: list((tmp_path / "recordings").rglob("*.ts")))
        for _ in range(1000):
            take.write(PACKET, NOW)
        assert take.broken and not store.recorder.accepting
        await air(store)
        await until(lambda: "slow disk" in store.alarms)
        monkeypatch.setattr(recorder, "STALL_S", 10)
        reader = os.open(catalogue, os.O_RDONLY | os.O_NONBLOCK)
        await until(lambda: store.recorder.accepting and not store.alarms)
        await air(store, start=NOW + 60)
    os.close(reader)
    assert [recording.size_bytes // 188 for recording in stored(tmp_path)[1]] == [55, 10]


def test_an_older_database_is_upgraded_and_a_newer_one_is_refused(tmp_path, monkeypatch):
    with closing(database.connect(tmp_path)) as db:
        Event(1, "News", "advert", 1, 2, 1).save(db)
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "CREATE TABLE more (a)"])
        with closing(database.connect(tmp_path)) as db:
            assert db.execute("SELECT count(*) FROM events LEFT JOIN more").fetchone() == (1,)
    for connect in (database.connect, database.connect_to_read):
        with pytest.raises(StbfilterError, match="newer release"):
            connect(tmp_path)


def test_a_failed_upgrade_changes_nothing(tmp_path, monkeypatch):
    database.connect(tmp_path).close()
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "DROP TABLE events; oops"])
    with pytest.raises(StbfilterError):
        database.connect(tmp_path)
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db:
        assert db.execute("SELECT count(*) FROM events").fetchone() == (0,)
