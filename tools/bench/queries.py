"""The stored history at full size: what each query costs, beside its budget."""

import random
import time
from contextlib import closing
from itertools import islice

from stbfilter.storage.coverage import Run, Span, unwatched
from stbfilter.storage.database import connect, transaction
from stbfilter.storage.events import Event, Selection, count_events, page_of_events
from stbfilter.storage.recordings import Recording, page_of_recordings, recording_totals
from stbfilter.storage.report import report
from tools.bench.row import CACHE, Row

EVENTS, CHANNELS, FILTERS, DAYS = 100_000, 500, 10_000, 30
OUTAGES = 60
"""For each channel."""
DAY_S = 86400
NOW = 1_800_000_000
BEGAN = NOW - DAYS * DAY_S
NAMES = [f"Channel {number}" for number in range(CHANNELS)]
BUDGET_MS = 100


def fill(db):
    rng = random.Random(1)
    with transaction(db):
        Run(1, BEGAN, NOW, True).save(db)
        for name in NAMES:
            edges = [BEGAN, *sorted(rng.uniform(BEGAN, NOW) for _ in range(2 * OUTAGES)), None]
            for index in range(len(edges) - 1):
                cause = "no signal" if index % 2 else None
                Span(None, 1, name, edges[index], edges[index + 1], cause).save(db)
        for number in range(1, EVENTS + 1):
            start, channel = BEGAN + number * DAYS * DAY_S / EVENTS, rng.choice(NAMES)
            event = Event(number, channel, f"Spot {rng.randrange(FILTERS)}", start, start + 30, 1)
            event._replace(whole=rng.random() < 0.9, recording_id=number).save(db)
            Recording(number, channel, f"/tv/{number}.ts", start, start + 40, 4 * 10**7).save(db)


def queries(db):
    def rows(limit=None, **selection):
        return list(islice(report(db, Selection(**selection), None, NOW), limit))

    return {
        "a page of events, half-way down": lambda: (
            page_of_events(db, Selection(), 100, EVENTS // 2),
            count_events(db, Selection()),
        ),
        "a page of recordings, with totals": lambda: (
            page_of_recordings(db, 100, EVENTS // 2, pinned=True),
            recording_totals(db),
        ),
        "a day's watched time on every channel": lambda: unwatched(
            db, NAMES, NOW - DAY_S, NOW, NOW
        ),
        "a day's report": lambda: rows(since=NOW - DAY_S),
        "1,000 rows of a month's report": lambda: rows(1000),
        "a month's report on one channel": lambda: rows(channel=NAMES[7]),
        "1,000 rows of a month's report on one filter": lambda: rows(1000, filter="Spot 7"),
    }


def cost_ms(query):
    started = time.process_time()
    query()
    return 1000 * (time.process_time() - started)


def measure() -> list[Row]:
    folder = CACHE / "history"
    folder.mkdir(parents=True, exist_ok=True)
    with closing(connect(folder)) as db:
        if not count_events(db, Selection()):
            fill(db)
        costs = {work: sorted(cost_ms(q) for _ in range(5))[2] for work, q in queries(db).items()}
    return [Row(work, "the budget", "ms", ms, BUDGET_MS, 1) for work, ms in costs.items()]


if __name__ == "__main__":
    print(*measure(), sep="\n")
