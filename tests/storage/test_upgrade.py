"""A state folder of the first release. `schema-1` holds its files, and what `events` printed."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from stbfilter.cli.events import command as events
from stbfilter.storage import database, definitions
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.folder import CATALOGUE, read_listings
from stbfilter.storage.recordings import delete_recording, get_recording
from tests.support.store import PACKET, running, settings, stored

OLD = Path(__file__).with_name("schema-1")
OLD_TOKEN = "B0XCRHtSMwLIuUmDgt2anpVUeKOuCLNuAyUEFxRkC9w"


def moved(name, state):
    return (OLD / name).read_text().replace("/var/lib/stbfilter", str(state))


@pytest.fixture
def state(tmp_path):
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {moved('stbfilter.sql', tmp_path)}")
    (tmp_path / "recordings/News").mkdir(parents=True)
    shutil.copy(OLD / "catalogue", tmp_path / "recordings" / CATALOGUE)
    shutil.copy(OLD / "credentials.json", tmp_path)
    for listing in read_listings(tmp_path / "recordings"):
        (tmp_path / "recordings" / listing.path).write_bytes(PACKET * 2)
    (tmp_path / "c.yaml").write_text("state_dir: .")
    return tmp_path


def assert_same_answers(state):
    options = [
        "--config",
        state / "c.yaml",
        "--json",
        "--until",
        "2026-03-03",
        "--time-zone",
        "UTC",
    ]
    for name, more in (("events.jsonl", []), ("report.jsonl", ["--report"])):
        lines = CliRunner().invoke(events, [*options, *more]).stdout.splitlines()
        for line, old_line in zip(lines, moved(name, state).splitlines(), strict=True):
            assert json.loads(line).items() >= json.loads(old_line).items()


async def test_it_gives_the_same_answers_before_and_after_its_upgrade(state):
    before = (state / database.FILE_NAME).read_bytes()
    assert_same_answers(state)
    assert (state / database.FILE_NAME).read_bytes() == before
    async with running(settings(state)) as store:
        assert (store.new_event_id(), store.unsent) == (4, ([], []))
    assert_same_answers(state)
    assert [(r.size_bytes, r.pinned) for r in stored(state)[1]] == [(376, True), (376, False)]
    with closing(database.connect(state)) as db:
        assert [(c.name, c.program) for c in definitions.stored_channels(db)] == [("Čas", 3)]
        assert [(f.example, f.after_s, f.record) for f in definitions.stored_filters(db)] == [
            (state / "examples/a1.mp4", 1800, True),
            (state / "examples/b2.png", 5, False),
        ]
    assert Credentials(state).log_in("an old password")
    assert Credentials(state).accepts("token", OLD_TOKEN)


async def test_its_catalogue_lists_its_recordings_again(state):
    (state / database.FILE_NAME).unlink()
    async with running(settings(state)):
        pass
    assert [(r.channel, r.size_bytes, r.pinned) for r in stored(state)[1]] == [
        ("News", 376, True)
    ] * 2


async def test_a_file_that_replaced_one_of_its_recordings_is_left_alone(state):
    (path,) = state.rglob("2026-03-02*.ts")
    path.write_bytes(PACKET * 3 + b"edited")
    with closing(database.connect(state)) as db:
        delete_recording(db, get_recording(db, 2))
    async with running(settings(state)):
        pass
    assert (len(stored(state)[1]), path.read_bytes()) == (1, PACKET * 3 + b"edited")
