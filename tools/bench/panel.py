"""How long each page's API calls take with 100,000 events, 500 channels and 10,000 filters.

The daemon is real. Its channels listen on loopback, in a namespace, and get nothing.
"""

import random
import shutil
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.storage import definitions
from stbfilter.storage.database import connect, transaction
from stbfilter.storage.events import Event
from stbfilter.storage.filter_use import FilterUse, Scope
from stbfilter.storage.recordings import Recording
from stbfilter.storage.watch_log import Run, Span
from tests.support import footage
from tests.support.namespace import run_in_namespace
from tests.support.panel import Client, receiving
from tools.bench.row import CACHE, Row

EVENTS, CHANNELS, FILTERS = 100_000, 500, 10_000
DAYS = 30
OUTAGES_A_CHANNEL = 15
EXAMPLES = 20
REPEATS = 9
GOAL_MS = 100


def measure() -> list[Row]:
    folder = CACHE / "panel"
    shutil.rmtree(folder / "state", ignore_errors=True)
    populate(folder)
    return run_in_namespace(_time_pages, folder)


def populate(folder: Path) -> None:
    (folder / "state").mkdir(parents=True)
    stills = [footage.still(folder / f"{seed}.jpg", seed) for seed in range(EXAMPLES)]
    channels = [
        ChannelConfig(name=f"Channel {n}", url=f"udp://127.0.0.1:{20_000 + n}")
        for n in range(CHANNELS)
    ]
    filters = [FilterConfig(name=f"Spot {n}", image=stills[n % EXAMPLES]) for n in range(FILTERS)]
    rng, now = random.Random(1), time.time()
    began = now - DAYS * 86400
    with closing(connect(folder / "state")) as db:
        definitions.save_channels(db, channels)
        definitions.save_filters(db, filters)
        with transaction(db):
            for key in range(1, EVENTS + 1):
                start = began + (key - 1) * DAYS * 86400 / EVENTS
                channel = rng.choice(channels).name
                # A few filters make most of the events.
                name = filters[int(FILTERS * rng.random() ** 4)].name
                whole = rng.random() < 0.9
                row = (key, channel, name, start, start + 15, 0.9, False, 0, 15, 0.8, whole)
                Event(*row, recording_id=key).save(db)
                Recording(key, channel, f"{folder}/{key}.ts", start - 5, start + 20, 10**7).save(db)
            Run(1, began, now, False).save(db)
            FilterUse(began, {one.name: Scope() for one in filters}).save(db)
            keys = iter(range(2, 10**9))
            for channel in channels:
                cuts = sorted(rng.uniform(began, now) for _ in range(OUTAGES_A_CHANNEL))
                edges = [began, *sorted(t for cut in cuts for t in (cut, cut + 60)), now]
                for index, (start, end) in enumerate(pairwise(edges)):
                    cause = "no signal" if index % 2 else None
                    Span(next(keys), 1, channel.name, start, end, cause).save(db)


def _pages() -> dict[str, list[tuple[str, dict]]]:
    """The calls that each page makes as it opens, and as it is narrowed."""
    now = datetime.now(UTC)

    def events(days: float, **choice: str) -> list[tuple[str, dict]]:
        period = {"since": (now - timedelta(days=days)).isoformat(), "until": now.isoformat()}
        return [("events", {"limit": 30, **choice}), ("timeline", period | choice)]

    def report(days: int, **choice: str) -> list[tuple[str, dict]]:
        period = {"first_day": now.date() - timedelta(days=days - 1), "last_day": now.date()}
        return [("report", period | choice)]

    return {
        "Channels": [("channels", {"limit": 24, "strip_hours": 24})],
        "Filters": [("filters", {"limit": 48})],
        "Filters, the busiest": [("filters", {"limit": 48, "offset": FILTERS - 48})],
        "Filters, searched": [("filters", {"limit": 48, "search": "spot 12"})],
        "Events": events(1 / 24),
        "Events, all days": events(DAYS),
        "Events, the busiest filter": events(DAYS, filter="Spot 0"),
        "Recordings": [("recordings", {"limit": 24})],
        "Recordings, pinned": [("recordings", {"limit": 24, "pinned": True})],
        "Reports": report(7),
        "Reports, all days": report(DAYS),
        "Reports, one channel": report(DAYS, channel="Channel 7"),
        "System": [("system", {}), ("alarms", {})],
    }


def _time_pages(folder: Path) -> list[Row]:
    with receiving(folder) as receiver:
        assert receiver.read("api/filters", limit=1)["total"] == FILTERS
        return [
            Row(f"panel: {page}", "the budget", "ms", _median_ms(receiver, calls), GOAL_MS, 1)
            for page, calls in _pages().items()
        ]


def _median_ms(receiver: Client, calls: list[tuple[str, dict]]) -> float:
    times_ms = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        for path, query in calls:
            receiver.read(f"api/{path}", **query)
        times_ms.append(1000 * (time.perf_counter() - started))
    return statistics.median(times_ms)


if __name__ == "__main__":
    print(*measure(), sep="\n")
