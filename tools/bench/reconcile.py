"""Times `stbfilter reconcile` on 10,000 bookings and a million events.

A receiver has watched 100 channels for 1,000 spots for 30 days, with an outage on each channel
each day. The sheet books one campaign of that: 50 spots, on every channel.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stbfilter.storage.database import connect, transaction
from stbfilter.storage.filter_use import FilterUse, Scope
from stbfilter.storage.watch_log import Run, Span
from tools.bench.row import Row

CHANNELS, SPOTS, DAYS, DAY_S, OUTAGE_S = 100, 1000, 30, 86400, 600
EVENTS, BOOKINGS, BOOKED_SPOTS = 1_000_000, 10_000, 50
BEGAN = datetime(2026, 3, 1, tzinfo=UTC).timestamp()


def prepare(folder: Path) -> None:
    random = np.random.default_rng(1)
    starts = np.sort(BEGAN + random.uniform(0, DAYS * DAY_S, EVENTS))
    channels, aired = random.integers(CHANNELS, size=EVENTS), random.integers(SPOTS, size=EVENTS)
    with closing(connect(folder)) as db, transaction(db):
        Run(1, BEGAN, BEGAN + DAYS * DAY_S, False).save(db)
        FilterUse(BEGAN, {f"Spot {n}": Scope() for n in range(SPOTS)}).save(db)
        for number in range(CHANNELS * DAYS):
            start = BEGAN + number % DAYS * DAY_S
            name = f"Channel {number // DAYS}"
            Span(number, 1, name, start + OUTAGE_S, start + DAY_S, None).save(db)
        db.executemany(
            "INSERT INTO events (channel, filter, start, end, score, open, whole) "
            "VALUES ('Channel ' || ?1, 'Spot ' || ?2, ?3, ?3 + 30, 1, 0, 1)",
            zip(channels.tolist(), aired.tolist(), starts.tolist(), strict=True),
        )
    lines = ["Date,Time,Channel,Spot"]
    for at in random.choice(np.flatnonzero(aired < BOOKED_SPOTS), BOOKINGS):
        due = datetime.fromtimestamp(starts[at] + random.normal(0, 150), UTC)
        lines.append(f"{due:%d/%m/%Y,%H:%M},channel {channels[at]},spot {aired[at]}")
    (folder / "bookings.csv").write_text("\n".join(lines))
    (folder / "stbfilter.yaml").write_text("state_dir: .\n")


def measure() -> list[Row]:
    with TemporaryDirectory() as folder:
        prepare(Path(folder))
        program = Path(sys.executable).with_name("stbfilter")
        arguments = "reconcile bookings.csv --config stbfilter.yaml --time-zone UTC --json"
        began = time.perf_counter()
        printed = subprocess.check_output([program, *arguments.split()], cwd=folder)
        took_s = time.perf_counter() - began
    verdicts = Counter(json.loads(line)["verdict"] for line in printed.splitlines())
    print(dict(verdicts), file=sys.stderr)
    return [Row(f"{BOOKINGS:,} bookings, {EVENTS:,} events", "the goal", "s", took_s, 5, 1)]
