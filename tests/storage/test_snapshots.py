"""A database that is damaged, lost, restored or out of room."""

import asyncio
import shutil
from contextlib import closing

import pytest
from click.testing import CliRunner

from stbfilter.cli.backup import command as backup
from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.storage import database, definitions, snapshots
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.events import Event
from tests.support.namespace import in_namespace
from tests.support.store import NOW, air, fill, mount_disk, running, settings, stored
from tests.support.waiting import until

CHANNEL = ChannelConfig(name="News", url="udp://127.0.0.1:5000")


def spoil_tables(path):
    """The file itself still opens."""
    with closing(database.connect(path.parent)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE name IN ('channels', 'filters')"
        pages = db.execute(query).fetchall()
    with path.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * 4096)
            file.write(b"rubbish" * 500)


@pytest.mark.parametrize(
    "damage", [spoil_tables, lambda path: path.write_bytes(b""), lambda path: path.unlink()]
)
async def test_the_snapshot_takes_the_place_of_a_damaged_database(tmp_path, damage):
    async with running(settings(tmp_path)) as store:
        await air(store)
        with closing(database.connect(tmp_path)) as db:
            definitions.save_channels(db, [CHANNEL])
    before = stored(tmp_path)
    damage(tmp_path / database.FILE_NAME)
    async with running(settings(tmp_path)) as store:
        assert "the snapshot of" in await until(lambda: store.alarms.get("recovery"))
    assert stored(tmp_path) == before
    with closing(database.connect(tmp_path)) as db:
        assert definitions.stored_channels(db) == [CHANNEL]


async def test_a_large_database_is_checked_once_a_snapshot_finds_it_damaged(tmp_path, monkeypatch):
    async with running(settings(tmp_path)) as store:
        await air(store)
    monkeypatch.setattr(snapshots, "_SMALL_BYTES", 0)
    monkeypatch.setattr(snapshots, "_BYTES_PER_S", 1e9)
    spoil_tables(tmp_path / database.FILE_NAME)
    for alarm in ("restart the receiver, which", "has taken its place"):
        async with running(settings(tmp_path)) as store:
            assert alarm in await until(lambda: store.alarms.get("recovery"))
    assert len(stored(tmp_path)[0]) == 1


async def test_the_snapshot_keeps_up_while_the_receiver_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_BYTES_PER_S", 1e9)
    copy = tmp_path / snapshots.SNAPSHOT
    async with running(settings(tmp_path)) as store:
        await until(copy.exists)
        await air(store)
        await until(lambda: stored(copy.parent)[0])


async def test_a_backup_of_a_running_receiver_restores(tmp_path):
    state, copy, config = tmp_path / "state", tmp_path / "copy", tmp_path / "c.yaml"
    config.write_text("state_dir: state\nrecordings: {folder: tv}")
    async with running(settings(state, folder=tmp_path / "tv")) as store:
        token = Credentials(state).add_token("script")
        (state / "examples").mkdir()
        (state / "examples/a.png").write_bytes(b"picture")
        with closing(database.connect(state)) as db:
            definitions.save_filters(db, [FilterConfig(name="a", image=state / "examples/a.png")])
        for start in (NOW, NOW + 60):
            await air(store, start)
            assert CliRunner().invoke(backup, [str(copy), "--config", config]).exit_code == 0
        with pytest.raises(UsageError, match="a receiver's state folder"):
            snapshots.back_up(state, state)
    before = stored(state)
    shutil.rmtree(state)
    shutil.copytree(copy, state)
    async with running(settings(state, folder=tmp_path / "tv")) as store:
        assert not store.alarmed
    assert stored(state) == before and Credentials(state).accepts("token", token)
    assert (state / "credentials.json").stat().st_mode & 0o777 == 0o600
    with closing(database.connect(state)) as db:
        assert definitions.stored_filters(db)[0].image.read_bytes() == b"picture"


@in_namespace
def test_a_receiver_starts_on_a_full_disk_and_fails_if_it_loses_an_event(tmp_path):
    async def run_once():
        async with running(settings(tmp_path)) as store:
            await air(store)

    async def run_out_of_room():
        async with running(settings(tmp_path)) as store:
            await air(store, NOW + 1)
            while "database" not in store.alarms:
                fill(tmp_path / "filler")
                store.save_event(Event(store.new_event_id(), "News", "advert", NOW + 2, NOW + 3, 1))
                await asyncio.sleep(0.01)

    mount_disk(tmp_path, "30m")
    asyncio.run(run_once())
    fill(tmp_path / "filler")
    with pytest.raises(StbfilterError, match="events that were lost") as failure:
        asyncio.run(run_out_of_room())
    assert failure.value.exit_status == 1
    (tmp_path / "filler").unlink()
    assert [event.start - NOW for event in stored(tmp_path)[0][:2]] == [0, 1]
