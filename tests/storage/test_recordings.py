"""Whose a file is, what it is called, and how long it stays."""

import asyncio
import time
from contextlib import closing

import pytest

from stbfilter.storage import database, mounts
from stbfilter.storage.folder import CATALOGUE
from stbfilter.storage.recordings import set_pinned
from stbfilter.storage.retention import enforce_limits
from stbfilter.storage.snapshots import SNAPSHOT
from tests.support.store import NOW, PACKET, air, running, settings, stored
from tests.support.waiting import until

OTHER_PACKET = b"\x47" * 188
FOREIGN = [b"\0\0\0\x20ftypisom" + bytes(300), OTHER_PACKET * 10, PACKET * 10 + b"and more"]


@pytest.mark.parametrize("contents", FOREIGN, ids=["mp4", "same size", "same start"])
async def test_a_replaced_file_is_never_altered(tmp_path, contents):
    async with running(settings(tmp_path)) as store:
        await air(store)
    (path,) = tmp_path.rglob("*.ts")
    path.write_bytes(contents)
    catalogue = (tmp_path / "recordings" / CATALOGUE).read_bytes()
    async with running(settings(tmp_path, max_size=1)):
        await until(lambda: not stored(tmp_path)[1])
    for lost in ([], [database.FILE_NAME, SNAPSHOT]):
        for name in lost:
            (tmp_path / name).unlink()
        (tmp_path / "recordings" / CATALOGUE).write_bytes(catalogue)
        async with running(settings(tmp_path, max_size=1)):
            pass
        assert (stored(tmp_path)[1], path.read_bytes()) == ([], contents)


async def test_nor_is_one_that_takes_the_place_of_an_open_recording(tmp_path):
    async with running(settings(tmp_path)) as store:
        take = store.recorder.start("News", "advert", None, NOW)
        take.write(PACKET, NOW)
        await until(lambda: store.committed)
        (path,) = tmp_path.rglob("*.ts")
        path.unlink()
        path.write_bytes(OTHER_PACKET * 3)
        take.rename("other")
        take.close()
    assert (stored(tmp_path)[1], path.read_bytes()) == ([], OTHER_PACKET * 3)


async def test_a_file_follows_its_filter_or_is_discarded(tmp_path):
    async with running(settings(tmp_path, file_name="{filter}/{channel}")) as store:
        kept, dropped = (store.recorder.start(name, "short", None, NOW) for name in "AB")
        kept.write(PACKET, NOW)
        dropped.write(PACKET, NOW)
        await until(lambda: len(store.committed) == 2)
        kept.rename("long")
        kept.close()
        dropped.discard()
    (path,) = (tmp_path / "recordings").rglob("*.ts")
    assert path == tmp_path / "recordings/long/A.ts"
    assert [recording.path for recording in stored(tmp_path)[1]] == [str(path)]
    for name in (database.FILE_NAME, SNAPSHOT):
        (tmp_path / name).unlink()
    async with running(settings(tmp_path)):
        pass
    assert [recording.path for recording in stored(tmp_path)[1]] == [str(path)]


async def test_pins_that_fill_the_limit_spare_new_recordings_and_raise_an_alarm(tmp_path):
    now, config = time.time(), settings(tmp_path, max_size=2000)
    async with running(settings(tmp_path)) as store:
        for age_days in (3, 2, 0):
            await air(store, now - age_days * 86400)
    with closing(database.connect(tmp_path)) as db:
        set_pinned(db, 1, True)
        assert [one.id for one in enforce_limits(db, config.recordings, now)] == [2]
        async with running(config) as store:
            await until(lambda: "pinned recordings fill max_size" in store.alarms.get("limits", ""))
            set_pinned(db, 1, False)
            await until(lambda: not store.alarms)
    assert [recording.id for recording in stored(tmp_path)[1]] == [3]


async def test_a_recording_that_is_still_due_is_owed_after_a_restart(tmp_path):
    now = time.time()
    async with running(settings(tmp_path)) as store:
        for channel, until_s in (("News", 1800), ("News", 5), ("Sport", -1)):
            take = store.recorder.start(channel, "titles", "Quiz", now - 60)
            take.write(PACKET, now - 10)
            take.plan(now + until_s)
    async with running(settings(tmp_path)) as store:
        assert store.owed("Sport") is None
        assert store.owed("News") == ("News", "titles", "Quiz", now + 1800, 1)
        store.recorder.start("News", "titles", "Quiz", now, follows=1).write(PACKET, now)
    assert [(r.follows, r.gap_s) for r in stored(tmp_path)[1][-2:]] == [(None, None), (1, 10)]


@pytest.mark.parametrize("is_in_fstab", [False, True])
async def test_a_disk_that_was_never_mounted_is_not_written_beneath(
    tmp_path, monkeypatch, is_in_fstab
):
    disk = tmp_path / "my disk"
    disk.mkdir()
    (tmp_path / "fstab").write_text(f"UUID=1 {tmp_path}/my\\040disk ext4 nofail 0 2" * is_in_fstab)
    monkeypatch.setattr(mounts, "FSTAB", tmp_path / "fstab")
    folder = disk if is_in_fstab else disk / "tv"
    async with running(settings(tmp_path, folder=folder)) as store:
        await air(store)
        assert f"{disk} is not mounted" in store.alarms["recordings"]
        assert not list(disk.iterdir())
        folder.mkdir(exist_ok=True)
        (folder / CATALOGUE).touch()
        await until(lambda: not store.alarms)


async def test_an_alarm_follows_its_cause_and_its_folder(tmp_path):
    (tmp_path / "file").touch()
    async with running(settings(tmp_path, min_free="1000 TB")) as store:
        await until(lambda: "is full" in store.alarms.get("recordings", ""))
        store.reconfigure(settings(tmp_path, folder=tmp_path / "file/tv"))
        await until(lambda: f"cannot write in {tmp_path}/file/tv" in store.alarms["recordings"])
        await asyncio.sleep(0.1)
    assert store.alarmed == ["recordings"] * 2
