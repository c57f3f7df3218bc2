"""A real store, driven without a broadcast."""

import subprocess
from contextlib import asynccontextmanager, closing, suppress

from stbfilter.config.receiver import Config
from stbfilter.storage import database
from stbfilter.storage.events import Event, Selection, all_events
from stbfilter.storage.recordings import page_of_recordings
from stbfilter.storage.store import open_store
from tests.support.waiting import until

PACKET = b"\x47" + bytes(range(187))
NOW = 1_800_000_000.0


def settings(state_dir, **recordings):
    return Config(state_dir=state_dir, recordings={"min_free": 0, **recordings})


@asynccontextmanager
async def running(config):
    committed, alarmed = [], []
    async with open_store(
        config, committed.extend, lambda *alarm: alarmed.append(alarm[0])
    ) as store:
        store.committed, store.alarmed = committed, alarmed
        await until(lambda: store.recorder.recovered.is_set() or store.alarms)
        yield store


async def air(store, start=NOW, packets=10, channel="News"):
    """An event and its recording. Returns once the event is committed."""
    take = store.recorder.start(channel, "advert", None, start - 5)
    take.write(PACKET * packets, start + 15)
    take.close()
    event = Event(store.new_event_id(), channel, "advert", start, start + 10, 0.9)
    store.save_event(event._replace(recording_id=take.id, recording_offset_s=5))
    await until(lambda: any(r[:3] == event[:3] for r in store.committed))
    return take


def stored(state_dir):
    with closing(database.connect_to_read(state_dir)) as db:
        return list(all_events(db, Selection())), page_of_recordings(db, 100)[::-1]


def mount_disk(path, size):
    path.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "disk", path], check=True)


def fill(path):
    with path.open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
