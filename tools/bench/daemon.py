"""The whole daemon beside DVBlast: CPU, memory and start-up with 50 channels and 1,100 filters."""

import compileall
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
import psutil

from tests.support.namespace import run_in_namespace
from tests.support.receiver import Receiver
from tools.bench.row import ROOT, Row
from tools.load import material
from tools.load.sender import DATAGRAM_BYTES, PORT, Sender, group
from tools.load.watching import cpu_s, family, lost_datagrams, receiving

DATAGRAMS_PER_S = material.RATE_BPS / 8 / DATAGRAM_BYTES
CHANNELS = 50
FILLING_S = 18
"""The look-back grows for this long. The steady state is what runs for months."""
MEASURED_S = 15
PEER_S = 15


class Cost(NamedTuple):
    """Of the daemon's own process, and of its workers: close looks, pictures and discovery."""

    cores: float
    workers_cores: float
    memory_mb: float
    workers_mb: float


def measure() -> list[Row]:
    path = material.broadcast()
    recording = run_in_namespace(_under_load, path, True)
    logging = run_in_namespace(_under_load, path, False)
    theirs = run_in_namespace(_dvblast_cores, path)
    work = f"the daemon: {CHANNELS} channels of 8 Mbit/s, 1,000 pictures, 100 clips"
    cores = {
        work: logging.cores,
        "the same, recording about six channels at a time": recording.cores,
        "the same, with its workers": recording.cores + recording.workers_cores,
    }
    memory = {
        "its memory beyond the look-back": recording.memory_mb,
        "the same, with its workers": recording.memory_mb + recording.workers_mb,
    }
    return [
        *(Row(k, "DVBlast, only receiving", "cores", v, theirs, 0.25) for k, v in cores.items()),
        *(Row(k, "the goal", "MB", v, 350, 1) for k, v in memory.items()),
        run_in_namespace(_start_up),
    ]


def _under_load(path: Path, record: bool) -> Cost:
    with receiving(CHANNELS, record=record) as receiver:
        sender = Sender(path, CHANNELS, FILLING_S + MEASURED_S + 0.5)
        time.sleep(FILLING_S)
        samples = [
            (*_cores([receiver.process], MEASURED_S / 3), *_memory(receiver)) for _ in range(3)
        ]
        ours, workers, memory_mb, workers_mb, look_back_mb = zip(*samples, strict=True)
        cost = Cost(fmean(ours), fmean(workers), max(memory_mb), max(workers_mb))
        pace = sender.wait()
        lost, events = lost_datagrams(receiver, sender), len(receiver.events())
        receiver.stop()
    print(
        f"sender at {pace:.1%} of its rate; {lost} of {CHANNELS * sender.rounds:,} datagrams lost; "
        f"{events} events; {cost.cores / CHANNELS / DATAGRAMS_PER_S * 1e6:.2f} us a datagram; "
        f"look-back {max(look_back_mb):.0f} MB",
        file=sys.stderr,
    )
    if lost or pace < 0.98:
        raise SystemExit("datagrams were lost or sent late, so the figures do not count")
    return cost


def _memory(receiver: Receiver) -> tuple[float, float, float]:
    """Megabytes: resident beyond the look-back, the workers' share, and the look-back."""
    daemon, *workers = family(receiver.process)
    look_back, workers_bytes = receiver.api("system")["look_back_bytes"], 0
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            workers_bytes += worker.memory_full_info().pss
    return (daemon.memory_info().rss - look_back) / 1e6, workers_bytes / 1e6, look_back / 1e6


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
        cores = _cores(processes, PEER_S).sum()
        return cores / sender.wait()  # in case it slowed the sender down


def _cores(parents: list[subprocess.Popen], seconds: float) -> np.ndarray:
    """Those of the processes themselves, and of their descendants."""

    def spent_s() -> np.ndarray:
        families = [family(parent) for parent in parents]
        own, others = [each[0] for each in families], [p for each in families for p in each[1:]]
        return np.array([cpu_s(own), cpu_s(others)])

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
