"""What follows the end of a recording."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from pathlib import Path

from stbfilter.config.filters import FilterConfig
from stbfilter.config.receiver import Config
from stbfilter.daemon import finisher
from stbfilter.notify.notifier import open_notifier
from stbfilter.status import FilterStatus
from stbfilter.storage.events import Event
from tests.support.store import PACKET, running
from tests.support.waiting import until

QUIZ = FilterConfig(name="quiz", clip=Path("titles.mp4"), after="1h", edl=True)


@asynccontextmanager
async def finishing(config):
    async with running(config) as store, open_notifier(config, store.save, store.unsent) as told:
        filters = {"quiz": FilterStatus(QUIZ, "config")}
        task = asyncio.create_task(
            finisher.Finisher(config.state_dir, lambda: filters, told).serve()
        )
        yield store
        task.cancel()


async def test_an_end_is_told_once_after_a_restart_and_later_adverts_are_listed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(finisher, "REVIEW_S", 0)
    monkeypatch.setattr(finisher, "_LOOK_S", 0.02)
    notices, start = tmp_path / "notices", time.time() - 100
    command = {"run": ["tee", "-a", str(notices)], "on": "recording_end"}
    config = Config(
        state_dir=tmp_path, recordings={"min_free": 0}, notifications={"commands": command}
    )
    async with running(config) as store:
        take = store.recorder.start("One", "advert", None, start)
        take.write(PACKET, start + 90)
        take.rename("quiz")
    async with finishing(config):
        await until(lambda: notices.exists() and notices.read_text())
    notice = json.loads(notices.read_text())
    assert (notice["filter"], notice["size_bytes"], notice["edl"]) == ("quiz", len(PACKET), None)

    edl = Path(notice["recording"]).with_suffix(".edl")
    async with finishing(config) as store:
        found = Event(store.new_event_id(), "One", "soap", start + 30, start + 50, 1, coverage=1)
        store.save_event(found)
        await until(edl.exists)
    assert ("quiz" in edl.name, edl.read_text()) == (True, "30.00\t50.00\t3\n")
    assert json.loads(notices.read_text()) == notice
