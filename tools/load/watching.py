"""A receiver under load: starting it, measuring it, and judging what it recorded."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.receiver import Receiver, playback_errors, wait_for
from tools.load import material
from tools.load.sender import DATAGRAM_BYTES, Sender, channel_configs

PADDING_S = 5
_TOLERANCE_S = 1.5


@contextlib.contextmanager
def receiving(
    channels: int, clips: int = 100, record: bool = True, pictures: int = 1000, **settings: object
) -> Iterator[Receiver]:
    """A receiver of the sender's groups, with so many picture filters and clips in use."""
    filters = material.filters(pictures, clips, record)
    with tempfile.TemporaryDirectory(dir=material.FOLDER) as folder:
        receiver = Receiver(folder, channels=channel_configs(channels), filters=filters, **settings)
        receiver.environment["CACHE_DIRECTORY"] = str(material.FOLDER / "cache")
        with receiver:
            while "analysing examples" in receiver.log:  # Start again, as a warm receiver would.
                wait_for(lambda: "being analysed" not in _filter_errors(receiver), 1800, 2)
                receiver.stop()
                (receiver.folder / "log").unlink()
                receiver.start()
            if errors := _filter_errors(receiver):
                raise SystemExit(f"filters are not in use: {errors}")
            yield receiver


def _filter_errors(receiver: Receiver) -> str:
    pages = (receiver.api(f"filters?limit=1000&offset={offset}") for offset in (0, 1000))
    return "\n".join({one["error"] for page in pages for one in page["items"] if one["error"]})


def family(process: subprocess.Popen) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_s(processes: list[psutil.Process]) -> float:
    """With that of children that have ended.

    A live process's is from the scheduler's own account, which is exact where ticks are not.
    """
    total_s = 0.0
    for one in processes:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
            times, threads = one.cpu_times(), Path(f"/proc/{one.pid}/task").iterdir()
            own_ns = sum(int((each / "schedstat").read_text().split()[0]) for each in threads)
            total_s += own_ns / 1e9 + times.children_user + times.children_system
    return total_s


def lost_datagrams(receiver: Receiver, sender: Sender) -> int:
    """Those sent and not received, once the sender has finished."""

    def missing() -> int:
        received = receiver.metric("received_bytes").values()
        return sum(sender.rounds - size // DATAGRAM_BYTES for size in received)

    with contextlib.suppress(AssertionError):
        wait_for(lambda: not missing(), timeout_s=2, period_s=0.3)
    return missing()


@dataclass
class Verdict:
    airings: int = 0
    """Those that were sent whole, with their padding."""
    found: int = 0
    """At the right time."""
    recorded: int = 0
    """In a file that holds the airing with its padding, and that ffmpeg decodes with no error."""
    stray: int = 0
    """Events of the filters that air, at a time when they did not."""

    @property
    def passed(self) -> bool:
        return 0 < self.airings == self.found == self.recorded and not self.stray

    def __str__(self) -> str:
        return (
            f"{self.airings} airings, {self.found} found at the right time, {self.recorded} "
            f"recorded whole in files that play; {self.stray} events at a wrong time"
        )


def judge(receiver: Receiver, sender: Sender, airings: Sequence[material.Airing] = ()) -> Verdict:
    """Compare the events of a stopped receiver with what the sender sent."""
    verdict, events = Verdict(), receiver.events()
    for airing in airings or material.airings():
        own = [event for event in events if event.filter == airing.example.stem]
        right, stray = [], set(own)
        for channel, start, end, is_whole in _times(airing, sender):
            near = [e for e in own if e.channel == channel and _fits(e, airing, start, end)]
            # A picture matches all of its shot, of which a late joiner sees only the end.
            reach_s = 2 + (material.PIECE_S / 2 if airing.kind == "image" else 0)
            stray -= {
                e
                for e in own
                if e.channel == channel and e.start < end + reach_s and e.end > start - reach_s
            }
            verdict.airings += is_whole
            right += near[:1] if is_whole else []
        verdict.found += len(right)
        verdict.stray += len(stray)
        files = [event.recording for event in right if event.recording]
        with ThreadPoolExecutor(2) as pool:
            playing = [
                f for f, e in zip(files, pool.map(playback_errors, files), strict=True) if not e
            ]
        holding = _files_holding(airing, sorted(set(playing)))
        verdict.recorded += sum(file in holding for file in playing)
    return verdict


def _times(airing: material.Airing, sender: Sender) -> Iterator[tuple[str, float, float, bool]]:
    """Each channel and Unix time at which any of the airing was sent."""
    length_s = airing.end_s - airing.start_s
    for channel, offset_s in enumerate(sender.offsets_s):
        start_s = airing.start_s - offset_s
        while start_s < sender.seconds + PADDING_S:
            is_whole = PADDING_S + 3 < start_s < sender.seconds - length_s - PADDING_S - 3
            start = sender.started_at + start_s
            yield f"ch{channel}", start, start + length_s, is_whole
            start_s += sender.length_s


def _fits(event, airing: material.Airing, start: float, end: float) -> bool:
    if airing.kind == "image":
        return event.start - _TOLERANCE_S < start < event.end + _TOLERANCE_S
    return event.whole and max(abs(event.start - start), abs(event.end - end)) < _TOLERANCE_S


def _files_holding(airing: material.Airing, files: list[str]) -> set[str]:
    """Those in which a scan finds the whole example, after the padding."""
    if not files:
        return set()
    program = Path(sys.executable).with_name("stbfilter")
    command = [program, "scan", *files, f"--{airing.kind}", airing.example, "--json"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    least_s = airing.end_s - airing.start_s - 0.5
    hits = map(json.loads, lines)
    return {
        h["source"]
        for h in hits
        if h["start"] >= PADDING_S - 0.5 and h["end"] - h["start"] >= least_s
    }
