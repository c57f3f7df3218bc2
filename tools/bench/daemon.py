"""The whole daemon beside DVBlast: CPU, memory and start-up with 50 channels and 1,100 filters."""

import compileall
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median

from tests.support.namespace import run_in_namespace
from tests.support.receiver import Receiver
from tools.bench.row import ROOT, Row
from tools.load import material
from tools.load.sender import DATAGRAMS_PER_S, PORT, Sender, group
from tools.load.watching import cpu_s, family, lost_datagrams, receiving

CHANNELS = 50
FILLING_S = 18
"""The look-back grows for this long. The steady state is what runs for months."""
MEASURED_S = 15
PEER_S = 15


def measure() -> list[Row]:
    path = material.broadcast()
    recording, memory_mb = run_in_namespace(_under_load, path, True)
    logging, _ = run_in_namespace(_under_load, path, False)
    theirs = run_in_namespace(_dvblast_cores, path)
    work = f"the daemon: {CHANNELS} channels of 8 Mbit/s, 1,000 pictures, 100 clips"
    peer = "DVBlast, only receiving"
    return [
        Row(work, peer, "cores", logging, theirs, 0.25),
        Row(
            "the same, recording about six channels at a time",
            peer,
            "cores",
            recording,
            theirs,
            0.25,
        ),
        Row("its memory beyond the look-back", "the goal", "MB", memory_mb, 350, 1),
        run_in_namespace(_start_up),
    ]


def _under_load(path: Path, record: bool) -> tuple[float, float]:
    """Cores, and megabytes beyond the look-back."""
    with receiving(CHANNELS, record=record) as receiver:
        sender = Sender(path, CHANNELS, FILLING_S + MEASURED_S + 0.5)
        time.sleep(FILLING_S)
        samples = [
            (_cores([receiver.process], MEASURED_S / 3), _memory(receiver)) for _ in range(3)
        ]
        ours = fmean(cores for cores, _ in samples)
        beyond_mb, look_back_mb = max(memory for _, memory in samples)
        pace = sender.wait()
        lost, events = lost_datagrams(receiver, sender), len(receiver.events())
        receiver.stop()
    print(
        f"sender at {pace:.1%} of its rate; {lost} of {CHANNELS * sender.rounds:,} datagrams lost; "
        f"{events} events; {ours / CHANNELS / DATAGRAMS_PER_S * 1e6:.2f} us a datagram; "
        f"look-back {look_back_mb:.0f} MB",
        file=sys.stderr,
    )
    if lost or pace < 0.98:
        raise SystemExit("datagrams were lost or sent late, so the figures do not count")
    return ours, beyond_mb


def _memory(receiver: Receiver) -> tuple[float, float]:
    """Resident megabytes beyond the look-back, and those of the look-back."""
    resident = sum(process.memory_info().rss for process in family(receiver.process))
    look_back = receiver.api("system")["look_back_bytes"]
    return (resident - look_back) / 1e6, look_back / 1e6


def _dvblast_cores(path: Path) -> float:
    with contextlib.ExitStack() as stack:
        processes = []
        for channel in range(CHANNELS):
            command = ["dvblast", "-D", f"{group(channel)}:{PORT}/udp"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            processes.append(process)
        sender = Sender(path, CHANNELS, PEER_S + 1.5)
        time.sleep(1)
        cores = _cores(processes, PEER_S)
        return cores / sender.wait()  # in case it slowed the sender down


def _cores(parents: list[subprocess.Popen], seconds: float) -> float:
    def spent_s() -> float:
        return cpu_s([process for parent in parents for process in family(parent)])

    before_s, started_s = spent_s(), time.monotonic()
    time.sleep(seconds)
    return (spent_s() - before_s) / (time.monotonic() - started_s)


def _start_up() -> Row:
    compileall.compile_dir(ROOT / "stbfilter", quiet=1)  # as pip does on installing
    ours, theirs = [], []
    with receiving(1, clips=1) as receiver:
        for _ in range(3):
            receiver.stop()
            started_s = time.monotonic()
            subprocess.run([sys.executable, "-c", "import numba, av, aiohttp"], check=True)
            theirs.append(time.monotonic() - started_s)
            ours.append(receiver.start())
    peer = '`python -c "import numba, av, aiohttp"`'
    return Row("warm start to ready, 1,000 filters", peer, "s", median(ours), median(theirs), 3)


if __name__ == "__main__":
    print(*measure(), sep="\n")
