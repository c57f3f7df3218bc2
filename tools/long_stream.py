"""Feed the engine 60 hours of stream time, fast, through two wraps of the time stamps.

    python -m tools.long_stream [--hours 60]

An example airs once a minute and is recorded. Every event must have its right time on the
timeline and in UTC, by a receiver clock that drifts, and memory must stay flat.
"""

import argparse
import resource
import sys
from pathlib import Path

import numpy as np

from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.packet import as_packets, pids, unit_starts
from tests.support.broadcast import FPS, UTC, Broadcast, Receiver

LOOP_S, AIRING_S, STEP_S = 64, 20, 4  # a loop of 320 pictures keeps continuity counters in step
DRIFT = 30e-6
MAX_UTC_ERROR_S, MAX_GROWTH_MB = 1.5, 2


def advance_stamps(packets: np.ndarray, rows: np.ndarray, ticks: int) -> None:
    """Add to the PTS of the PES packets that start in `rows`, which have no adaptation field."""
    field = packets[rows, 13:18].astype(np.int64) @ (1 << np.arange(32, -1, -8))
    pts = (field >> 33 & 7) << 30 | (field >> 17 & 0x7FFF) << 15 | field >> 1 & 0x7FFF
    pts = (pts + ticks) % PTS_WRAP
    field = 0x21_0001_0001 | pts >> 30 << 33 | (pts >> 15 & 0x7FFF) << 17 | (pts & 0x7FFF) << 1
    packets[rows, 13:18] = field[:, None] >> np.arange(32, -1, -8) & 0xFF


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=60)
    loops = round(parser.parse_args().hours * 3600 / LOOP_S)
    broadcast = Broadcast(pts=PTS_WRAP - 3 * 3600 * PTS_HZ)
    broadcast.lag = 0
    pictures = broadcast.pictures((0, AIRING_S), (1, 4), (0, LOOP_S - AIRING_S - 4))
    packets = as_packets(b"".join(pictures))
    stamped = np.flatnonzero(unit_starts(packets) & (pids(packets) >> 8 == 1))
    edges = np.cumsum([len(picture) // 188 for picture in pictures])[
        STEP_S * FPS - 1 :: STEP_S * FPS
    ]
    receiver = Receiver(1, policy=CutPolicy(default=Padding(5, 5)))
    errors_s, memory_mb, recordings = np.zeros(2), [], 0
    for loop in range(loops):
        for step, batch in enumerate(np.split(packets, edges[:-1])):
            receiver.now_s = (loop * LOOP_S + step * STEP_S) * (1 + DRIFT)
            feed_paced(receiver, batch)
            receiver.collect()
        advance_stamps(packets, stamped, LOOP_S * PTS_HZ)
        (report,), start_s = receiver.reports, loop * LOOP_S + AIRING_S - 0.5 / FPS
        found = np.array([report.airing.start_s, report.start_utc - UTC])
        errors_s = np.maximum(errors_s, abs(found - [start_s, start_s * (1 + DRIFT)]))
        recordings += len(receiver.closed)
        receiver.reports, receiver.files, receiver.closed = [], {}, []
        if loop in (loops // 20, loops - 1):
            memory_mb.append(
                int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
            )
    print(f"{loops} events and {recordings} recordings; {receiver.channel.counts}")
    print(f"worst start: {errors_s[0]:.6f} s off on the timeline, {errors_s[1]:.2f} s off in UTC")
    print(f"memory: {memory_mb[0]:.1f} MB after a twentieth, {memory_mb[-1]:.1f} MB at the end")
    is_right = errors_s[0] < 1e-3 and errors_s[1] < MAX_UTC_ERROR_S and recordings == loops
    sys.exit(0 if is_right and memory_mb[-1] - memory_mb[0] < MAX_GROWTH_MB else "failed")


def feed_paced(receiver: Receiver, batch: np.ndarray) -> None:
    """In parts of half a second, each at the time of its first packet."""
    for part, packets in enumerate(np.array_split(batch, 2 * STEP_S)):
        receiver.multiplex.feed_bytes(packets.tobytes(), receiver.now_s + part / 2)
    receiver.now_s += STEP_S - 0.5


if __name__ == "__main__":
    main()
