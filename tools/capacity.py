"""How many channels one core takes.

Annotated channels have 1,000 picture filters and 100 clips, and more are added until some are lost.
Plain ones have 100 clips, of which one airs 5% of the time, and their number is fixed.
The receiver and its workers are held to one core, and the sender to another.
"""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import psutil

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.status import WATCHED
from tests.support.namespace import run_in_namespace
from tests.support.receiver import Receiver
from tools.load import material, plain
from tools.load.sender import Sender
from tools.load.watching import cpu_s, family, judge, lost_datagrams, receiving

KINDS = ("annotated-sd", "annotated-hd", *(f"plain-{kind}" for kind in plain.KINDS))
STEPS = (100, 150, 200, 300, 400, 600, 900)
STEP_S = 8
PLAIN_CHANNELS, MOST_MB = {"sd": 100, "hd": 30}, 25
LOOK_BACK_MB = 30
SETTLING_S, STEADY_S, SAMPLE_S = 20, 100, 5
HELD_S = 15
"""By how much the S-frames of a channel may fall behind, as it is skimmed or has an airing."""
_OVERRUNS = re.compile(r'kind="(?:analysis|ring)_overruns"} (\d+)')


@click.command(help=__doc__)
@click.argument("kinds", nargs=-1, type=click.Choice(KINDS))
@click.option("--channels", type=click.IntRange(1, 250), help="Try this many plain channels.")
def main(kinds: tuple[str, ...], channels: int | None) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        raise click.ClickException("this needs two cores")
    for kind in kinds or KINDS:
        form, definition = kind.split("-", 1)
        if form == "annotated":
            trial = _annotated, material.broadcast(definition)
        else:
            trial = _plain, definition, channels or PLAIN_CHANNELS[definition[:2]]
        print(f"{kind}: {run_in_namespace(*trial)}", flush=True)


def _annotated(path: Path) -> str:
    """More and more channels, until a datagram is lost or the sender cannot keep the rate."""
    best = f"fewer than {STEPS[0]} channels"
    for channels in STEPS:
        with on_one_core(channels) as receiver:
            sender, before_s = Sender(path, channels, STEP_S), cpu_s(family(receiver.process))
            pace = sender.wait()
            cores = (cpu_s(family(receiver.process)) - before_s) * pace / STEP_S
            lost = lost_datagrams(receiver, sender)
        if lost:
            return f"{best}; at {channels}, {lost:,} datagrams were lost"
        if pace < 0.98:
            return f"{best}; the sender is the limit: at {channels} it kept {pace:.0%} of the rate"
        best = f"{channels} channels with no loss, on {cores:.2f} of the core"
    return best


def _plain(kind: str, channels: int) -> str:
    """Every channel must be watched throughout, and every airing found."""
    path, airing = plain.broadcast(kind)
    settings = {"analysis_cores": 1, "look_back_memory": f"{LOOK_BACK_MB * channels} MB"}
    with on_one_core(channels, pictures=0, **settings) as receiver:
        idle_bytes = _memory_bytes(receiver)
        sender = Sender(path, channels, SETTLING_S + STEADY_S, plain.rate_bps(kind))
        time.sleep(SETTLING_S)
        before, before_s = receiver.metric("s_frames"), cpu_s(family(receiver.process))
        states, most_bytes, end_s = Counter[str](), 0, time.monotonic() + STEADY_S - 1
        while time.monotonic() < end_s:
            time.sleep(min(SAMPLE_S, max(end_s - time.monotonic(), 0)))
            states.update(receiver.states().values())
            most_bytes = max(most_bytes, _memory_bytes(receiver) - idle_bytes)
        cores, after = (
            (cpu_s(family(receiver.process)) - before_s) / (STEADY_S - 1),
            receiver.metric("s_frames"),
        )
        sender.wait()
        lost = lost_datagrams(receiver, sender)
        overruns = sum(map(int, _OVERRUNS.findall(receiver.request("/metrics").decode())))
        receiver.stop()
        verdict = judge(receiver, sender, [airing])
    least = (STEADY_S - 1 - HELD_S) * S_FRAMES_PER_S
    steady = sum(after[name] - before[name] >= least for name in after)
    shares = ", ".join(f"{count / states.total():.0%} {state}" for state, count in states.items())
    channel_mb = most_bytes / channels / 1e6
    is_whole = steady == channels and states.keys() <= set(WATCHED) and not (lost or overruns)
    # Recordings are not required to play: where two captures are joined, decoders complain.
    is_found = 0 < verdict.airings == verdict.found and not verdict.stray
    is_met = is_whole and is_found and channel_mb <= MOST_MB
    return (
        f"{'met' if is_met else 'missed'}: {steady} of {channels} channels watched throughout "
        f"({shares}) on {cores:.2f} of the core; {lost} datagrams lost, {overruns} overruns; "
        f"at most {channel_mb:.0f} MB a channel beyond the look-back; {verdict}"
    )


def _memory_bytes(receiver: Receiver) -> float:
    """Of all its processes, without the look-back."""
    total = 0
    for process in family(receiver.process):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total - receiver.api("system")["look_back_bytes"]


@contextmanager
def on_one_core(channels: int, **settings: Any) -> Iterator[Receiver]:
    """A receiver that has one core from its start. Meanwhile this process keeps to another."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with receiving(channels, **settings) as receiver:
            os.sched_setaffinity(0, {max(cores)})
            yield receiver
    finally:
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
