"""Discovery from end to end: files, the history, the database, a live preview and a filter."""

import asyncio
import json
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from stbfilter.cli.repeats import command
from stbfilter.config.loader import load
from stbfilter.config.receiver import Config
from stbfilter.daemon import discover, discover_jobs
from stbfilter.daemon.daemon import Daemon
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.scan.reading import read_file
from stbfilter.storage import repeats
from stbfilter.storage.database import connect, transaction
from stbfilter.storage.events import Event
from tests.repeats.air import aired, join, shots
from tests.support import footage
from tests.support.panel import Client, free_address
from tests.support.receiver import Receiver, playback_errors, wait_for
from tests.support.sending import chunks, play, sender

ADVERT = [(21, 2), (22, 2), (23, 2)]
A, B = shots(20), shots(10)
DAY_S = 86400


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    """The advert is at 2 s and at 11 s."""
    parts = [(1, 2), *ADVERT, (2, 3), *ADVERT, (3, 2)]
    path = tmp_path_factory.mktemp("tape") / "tape.ts"
    return footage.video(path, parts, codec="mpeg2video", sound=True)


def lines_of(*arguments):
    result = CliRunner().invoke(command, [*map(str, arguments), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def box(tmp_path):
    """A receiver that is not running, and the steps that it would take."""
    receiver, began = Receiver(tmp_path), round(time.time()) - 3 * DAY_S
    config = load(receiver.config, Config)

    def air(channel, at_s, *parts):
        writer = HistoryWriter(History(config.history_dir), channel)
        writer.write(aired(*parts, start_s=began + at_s))

    def run(max_age_s=30 * DAY_S):
        discover_jobs._endless_work.cache_clear()  # as after a restart
        order, turn = (config.state_dir, config.history_dir, max_age_s, []), None
        while not (turn and turn.is_caught_up):
            turn = discover_jobs.take_turn(*order)
            with transaction(db):
                turn.findings.save(db)
        return [
            (each.id, round(each.length_s), each.airings) for each in repeats.unexplained(db, [])
        ]

    with closing(connect(config.state_dir)) as db:
        yield SimpleNamespace(air=air, run=run, db=db, began=began, config=receiver.config)


def test_the_command_lists_the_airings_in_files(tape):
    lines = lines_of(tape)
    assert [(line["repeat"], line["source"]) for line in lines] == [(1, str(tape))] * 2
    edges = [line[edge] for line in lines for edge in ("start", "end")]
    assert edges == pytest.approx([2, 8, 11, 17], abs=0.3)


def test_a_restart_keeps_ids_and_loses_or_doubles_nothing(box):
    box.air("One", 0, 30, A, 30, A, 30, B, 30)
    assert box.run() == box.run() == [(1, 20, 2)]
    box.air("Two", DAY_S, 30, B, 1000, A)
    assert box.run() == [(1, 20, 3), (2, 10, 2)]
    assert repeats.channels_of(box.db, 1) == {"One": 2, "Two": 1}
    during = repeats.aired_between(box.db, "One", box.began + 90, box.began + 135)
    assert [(a.repeat, a.start - box.began, a.end - box.began) for a in during] == [
        (1, 80, 100),
        (2, 130, 140),
    ]


def test_neighbours_that_were_stored_as_one_come_apart(box):
    box.air("One", 0, 30, A, B, 30, A, B, 30)
    assert box.run() == [(1, 30, 2)]
    box.air("One", DAY_S, 30, B, 30)
    assert [each[1:] for each in box.run()] == [(10, 3), (20, 2)]


def test_old_airings_are_forgotten(box):
    box.air("One", 0, 30, A, 30, A, 30)
    box.air("One", 2 * DAY_S, 30, A, 30, A, 30)
    assert box.run(max_age_s=DAY_S) == [(1, 20, 2)]


def test_what_is_hidden_or_explained_is_not_listed(box):
    box.air("One", 0, 30, A, 30, A, 30, B, 30, B, 30)
    assert len(box.run()) == 2
    start = box.began + 80
    Event(1, "One", "known", start + 0.3, start + 20, 1.0, whole=True).save(box.db)
    Event(2, "One", "logo", start, start + 500, 1.0).save(box.db)
    assert [each.id for each in repeats.unexplained(box.db, ["known", "logo"])] == [2]
    repeats.hide(box.db, 2)
    box.air("Two", DAY_S, 30, B, 30, B, 30)
    assert box.run() == [(1, 20, 2)]


def test_the_command_adds_what_the_receiver_has_yet_to_study(box):
    box.air("One", 0, 30, A, 30, A, 30)
    box.run()
    box.air("Two", DAY_S, 30, A, 30, B, 30, B)
    found = [(line["repeat"], line["channel"]) for line in lines_of("--config", box.config)]
    assert found == [(1, "One"), (1, "One"), (1, "Two"), (2, "Two"), (2, "Two")]


def test_the_receiver_catches_a_preview_and_makes_a_filter_of_it(tape, tmp_path, monkeypatch):
    monkeypatch.setattr(discover, "FIRST_WAIT_S", 0)
    address = free_address()
    config = load(Receiver(tmp_path, channels=[{"name": "One", "url": address}]).config, Config)
    frames = join(*(stretch.frames for stretch in read_file(tape)))
    frames["time_s"] += time.time() - 3600
    HistoryWriter(History(config.history_dir), "One").write(frames)
    parts = [(4, 3), *ADVERT, (5, 4)]
    live = footage.video(tmp_path / "live.ts", parts, codec="mpeg2video", sound=True)

    def use(url):
        with Client(url, config.state_dir) as client:
            [repeat] = wait_for(lambda: client.read("api/repeats")["items"], 200)
            assert (repeat["channels"], repeat["has_preview"]) == ({"One": 2}, False)
            path = f"api/repeats/{repeat['id']}"
            assert client.post(f"{path}/filter", json={"name": "Acme"}).status_code == 409
            port = int(address.rpartition(":")[2])
            play([(sender("127.0.0.1", port), chunks(live.read_bytes()))], 13)
            wait_for(lambda: client.read("api/repeats")["items"][0]["has_preview"])
            [preview] = (config.cache_dir / repeats.PREVIEWS).iterdir()
            assert not playback_errors(preview)
            assert (
                client.read("api/events")["items"] == client.read("api/recordings")["items"] == []
            )

            made = client.call("POST", f"{path}/filter", json={"name": "Acme"})
            assert made["duration_s"] == pytest.approx(6, abs=0.6)
            assert client.read("api/repeats")["items"] == []
            wait_for(lambda: len(client.read("api/events")["items"]) >= 2, 200)
            past = client.read("api/events")["items"]
            assert {(event["filter"], event["whole"]) for event in past} == {("Acme", True)}

    async def run():
        async with Daemon(config) as daemon:
            await asyncio.to_thread(use, daemon.panel.url)

    asyncio.run(run())
