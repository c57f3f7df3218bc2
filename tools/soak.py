"""A long live run at 50 channels: loss, memory, descriptors and recordings.

A clip is uploaded and a recording is played through the API while the load is on.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

from tests.support.namespace import run_in_namespace
from tests.support.receiver import Receiver, wait_for
from tools.load import material
from tools.load.sender import Sender
from tools.load.watching import cpu_s, family, judge, lost_datagrams, receiving

SAMPLES = 20
LEAK_MB, LEAK_DESCRIPTORS = 25, 3


class Sample(NamedTuple):
    seconds: float
    cpu_s: float
    memory_mb: float
    """Of the daemon's own process, beyond the look-back."""
    look_back_mb: float
    descriptors: int
    """Not counting recordings, which come and go."""


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(1, 24 * 60), default=20, show_default=True)
@click.option("--channels", type=click.IntRange(1, 250), default=50, show_default=True)
def main(minutes: float, channels: int) -> None:
    failures = run_in_namespace(_soak, material.broadcast(), channels, 60 * minutes)
    print(f"FAILED: {', '.join(failures)}" if failures else "passed")
    sys.exit(bool(failures))


def _soak(path: Path, channels: int, seconds: float) -> list[str]:
    with receiving(channels) as receiver, ThreadPoolExecutor(1) as pool:
        sender = Sender(path, channels, seconds)
        visit = pool.submit(_use_the_panel, receiver)
        print("seconds   cores  memory MB  look-back MB  descriptors")
        samples = [_sample(receiver, sender)]
        for index in range(1, SAMPLES + 1):
            time.sleep(max(0, sender.started_at + seconds * index / SAMPLES - time.time()))
            samples.append(_sample(receiver, sender))
            _show(*samples[-2:])
        pace, lost = sender.wait(), lost_datagrams(receiver, sender)
        print(visit.result())
        receiver.stop()
        print(f"{lost} of {channels * sender.rounds:,} datagrams lost; sender at {pace:.1%}")
        verdict = judge(receiver, sender)
        print(verdict)
    # The second quarter against the last: the first is spent filling the look-back.
    early, late = samples[SAMPLES // 4 + 1 : SAMPLES // 2 + 1], samples[-SAMPLES // 4 :]
    grown_mb = median(s.memory_mb for s in late) - median(s.memory_mb for s in early)
    opened = min(s.descriptors for s in late) - min(s.descriptors for s in early)
    print(f"growth from the second quarter to the last: {grown_mb:+.1f} MB, {opened:+} descriptors")
    checks = {
        "datagrams were lost": lost,
        "the sender fell behind": pace < 0.99,
        "events or recordings are wrong": not verdict.passed,
        "memory grew": grown_mb > LEAK_MB,
        "descriptors leaked": opened > LEAK_DESCRIPTORS,
    }
    return [name for name, failed in checks.items() if failed]


def _sample(receiver: Receiver, sender: Sender) -> Sample:
    daemon = family(receiver.process)[0]
    look_back_bytes = receiver.api("system")["look_back_bytes"]
    recordings = sum(file.path.endswith(".ts") for file in daemon.open_files())
    return Sample(
        time.time() - sender.started_at,
        cpu_s([daemon]),
        (daemon.memory_info().rss - look_back_bytes) / 1e6,
        look_back_bytes / 1e6,
        daemon.num_fds() - recordings,
    )


def _show(before: Sample, now: Sample) -> None:
    cores = (now.cpu_s - before.cpu_s) / (now.seconds - before.seconds)
    memory = f"{now.memory_mb:10.0f} {now.look_back_mb:13.0f}"
    print(f"{now.seconds:7.0f} {cores:7.3f} {memory} {now.descriptors:12}", flush=True)


def _use_the_panel(receiver: Receiver) -> str:
    time.sleep(5)
    clip, started_s = material.FOOTAGE / "mdn_friday.mp4", time.monotonic()
    example = json.loads(receiver.request("/api/examples", clip.read_bytes()))
    receiver.api("filters", {"name": "uploaded", "example": example["id"]})
    upload_s = time.monotonic() - started_s
    closed = wait_for(lambda: [one for one in receiver.recordings() if not one["open"]], 60, 1)
    playback, started_s = f"recordings/{closed[0]['id']}/playback", time.monotonic()
    plan = receiver.api(playback)
    size = sum(len(receiver.request(f"/api/{playback}/{i}")) for i in range(plan["segments"]))
    return (
        f"during the load: a clip became a filter in {upload_s:.1f} s; a recording of "
        f"{plan['duration_s']:.0f} s was played ({size / 1e6:.1f} MB) "
        f"in {time.monotonic() - started_s:.1f} s"
    )


if __name__ == "__main__":
    main()
