"""The receiver's events beside `scan`'s: `python -m tools.live_accuracy SEED...`.

Every channel of the campaigns is played once over HTTP on loopback, in real time, both plain and
annotated. That takes about a quarter of an hour.
"""

import contextlib
import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click
import numpy as np

from stbfilter.ts.clock import PCR_HZ, read_pcrs
from stbfilter.ts.packet import as_packets
from tests.support.receiver import Receiver, wait_for
from tools.accuracy import annotated, campaign_lines, campaigns, score_campaigns

EDGE_S = 0.1
LAST_LOOK_S = 30


@contextlib.contextmanager
def playing(files: dict[str, Path], go: threading.Event, ended: set[str]) -> Iterator[int]:
    """The port at which each file is served once, from when `go` is set."""

    class Player(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = self.path[1:]
            if name in ended or not go.is_set():
                return self.send_error(503)
            packets = as_packets(files[name].read_bytes())
            rows, ticks = read_pcrs(packets)
            self.send_response(200)
            self.end_headers()
            started_s = time.monotonic()
            for part, tick in zip(np.split(packets, rows[1:]), ticks - ticks[0], strict=True):
                time.sleep(max(started_s + tick / PCR_HZ - time.monotonic(), 0))
                self.wfile.write(part.tobytes())
            ended.add(name)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Player) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def differences(events: list, lines: list[dict]) -> list[str]:
    """Times are compared from the first event on, as one is in UTC and the other in the file."""
    if len(events) != len(lines):
        return [f"{len(events)} events for {len(lines)} lines"]
    shift_s = np.median([e.start - line["start"] for e, line in zip(events, lines, strict=True)])
    return [
        f"{event} for {line}"
        for event, line in zip(events, lines, strict=True)
        if (event.filter, event.whole, [*event.differs])
        != (line["filter"], line["whole"], line["differs"])
        or max(abs(event.start - shift_s - line["start"]), abs(event.end - shift_s - line["end"]))
        > EDGE_S
    ]


def forms(seeds: tuple[int, ...]) -> Iterator[tuple[str, Path, Path]]:
    """A label, the set's folder, and a folder of its channels."""
    for seed in seeds:
        folder = campaigns(seed)
        yield f"{seed}-plain", folder, folder
        yield f"{seed}-annotated", folder, annotated(folder)


def scanned(seeds: tuple[int, ...]) -> list[dict]:
    """`scan`'s lines. It runs while the channels play, so it gives way to the receiver."""
    os.nice(19)
    lines = []
    for label, folder, channels in forms(seeds):
        for task, found in campaign_lines(folder, channels).items():
            print(f"{label}, {task}: {score_campaigns(folder, found, task)}", flush=True)
            lines += found
    return lines


@click.command(help=__doc__)
@click.argument("seeds", type=int, nargs=-1, required=True)
def main(seeds: tuple[int, ...]) -> None:
    files, watched = {}, defaultdict(list)
    for label, folder, channels in forms(seeds):
        for path in sorted(channels.glob("*.ts")):
            files[name := f"{label}-{path.stem}"] = path
            is_radio = path.stem == "radio"
            examples = ("sound", folder / "radio-spots") if is_radio else ("clip", folder / "spots")
            watched[examples].append(name)
    filters = [
        {kind: examples, "channels": names, "record": False}
        for (kind, examples), names in watched.items()
    ]
    go, ended = threading.Event(), set()
    with playing(files, go, ended) as port, tempfile.TemporaryDirectory() as home:
        listed = [{"name": name, "url": f"http://127.0.0.1:{port}/{name}"} for name in files]
        with Receiver(home, channels=listed, filters=filters) as receiver:
            wait_for(
                lambda: not any(f["error"] for f in receiver.api("filters?limit=200")["items"]), 600
            )
            go.set()
            lines = scanned(seeds)
            expected = {
                name: [line for line in lines if line["source"] == str(path)]
                for name, path in files.items()
            }
            wait_for(lambda: len(ended) == len(files), 3600, 1)
            time.sleep(LAST_LOOK_S)
            receiver.stop()
            faults = {name: differences(receiver.events(name), expected[name]) for name in files}
    for name, found in faults.items():
        print(
            f"{name}: {len(expected[name])} airings, {len(found)} differences", *found, sep="\n  "
        )
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
