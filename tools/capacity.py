"""How many channels of 8 Mbit/s one core takes, with 1,000 picture filters and 100 clips.

The receiver and its workers are held to one core, and the sender to another.
"""

import os
import time
from pathlib import Path

import click

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from tests.support.namespace import run_in_namespace
from tests.support.receiver import Receiver
from tools.load import material
from tools.load.sender import Sender
from tools.load.watching import cpu_s, family, lost_datagrams, receiving

KINDS = ("annotated-sd", "annotated-hd", "plain-sd", "plain-hd")
STEPS = (100, 150, 200, 300, 400, 600, 900)
STEP_S = 8
OFFERED = {"sd": 50, "hd": 12}
"""More plain channels than a core can analyse."""
BUDGET_CORES = 0.75
"""The rest of the core receives, matches and records."""
SETTLING_S, STEADY_S = 30, 20


@click.command(help=__doc__)
@click.argument("kinds", nargs=-1, type=click.Choice(KINDS))
def main(kinds: tuple[str, ...]) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        raise click.ClickException("this needs two cores")
    for kind in kinds or KINDS:
        form, definition = kind.split("-")
        path = material.broadcast(definition, annotated=form == "annotated")
        trial = (_annotated, path) if form == "annotated" else (_plain, path, OFFERED[definition])
        print(f"{kind}: {run_in_namespace(*trial)}", flush=True)


def _annotated(path: Path) -> str:
    """More and more channels, until a datagram is lost or the sender cannot keep the rate."""
    best = f"fewer than {STEPS[0]} channels"
    for channels in STEPS:
        with receiving(channels) as receiver:
            sender, before_s = (
                _load(receiver, path, channels, STEP_S),
                cpu_s(family(receiver.process)),
            )
            pace = sender.wait()
            cores = (cpu_s(family(receiver.process)) - before_s) * pace / STEP_S
            lost = lost_datagrams(receiver, sender)
        if lost:
            return f"{best}; at {channels}, {lost:,} datagrams were lost"
        if pace < 0.98:
            return f"{best}; the sender is the limit: at {channels} it kept {pace:.0%} of the rate"
        best = f"{channels} channels with no loss, on {cores:.2f} of the core"
    return best


def _plain(path: Path, offered: int) -> str:
    """The budget turns away what does not fit. Count the channels that get every S-frame."""
    with receiving(offered, analysis_cores=BUDGET_CORES) as receiver:
        sender = _load(receiver, path, offered, SETTLING_S + STEADY_S + 0.5)
        time.sleep(SETTLING_S)
        before = receiver.metric("s_frames")
        time.sleep(STEADY_S)
        after, states = receiver.metric("s_frames"), receiver.states()
        sender.wait()
        lost = lost_datagrams(receiver, sender)
    analysed = [name for name, state in states.items() if state == "analysing locally"]
    steady = sum(after[name] - before[name] >= (STEADY_S - 1) * S_FRAMES_PER_S for name in analysed)
    overloaded = list(states.values()).count("overloaded")
    return f"{steady} of {offered} analysed in full, {overloaded} overloaded; {lost} datagrams lost"


def _load(receiver: Receiver, path: Path, channels: int, seconds: float) -> Sender:
    cores = os.sched_getaffinity(0)
    for thread in family(receiver.process)[0].threads():
        os.sched_setaffinity(thread.id, {min(cores)})
    os.sched_setaffinity(0, {max(cores)})
    try:
        return Sender(path, channels, seconds)
    finally:
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
