"""What a stream or a video file holds, as the receiver's engine sees it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from stbfilter.descriptors.metrics import METRICS
from stbfilter.engine.channel import Channel, State
from stbfilter.engine.multiplex import Multiplex
from stbfilter.errors import StbfilterError
from stbfilter.filtering.estimate import estimated_cost, pivot_rate
from stbfilter.filtering.measure import preset
from stbfilter.inspection.listening import listen
from stbfilter.media.containers import open_regular
from stbfilter.media.video import probe
from stbfilter.metadata import wire
from stbfilter.metadata.sframe import PRESENT
from stbfilter.net.address import Address
from stbfilter.scan.reading import Advance
from stbfilter.scan.transport import is_transport_stream
from stbfilter.ts.framing import Framer
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import PACKET_BYTES, pids, unit_starts
from stbfilter.ts.psi import Pmt, Stream
from stbfilter.ts.stream_types import name_stream

Findings = dict[str, Any]

_READ_BYTES = PACKET_BYTES * 4096
_SAMPLE_FRAMES = 18_000  # an hour, from which pivot rates and costs are worked out
_STREAM_ERRORS = (
    "sync_losses",
    "skipped_bytes",
    "transport_errors",
    "continuity_errors",
    "crc_errors",
    "malformed_tables",
)
_PROGRAMME_ERRORS = ("jumps", "corrupt_metadata", "unsupported_metadata", "untimed_metadata")


def inspect_file(path: Path, advance: Advance) -> Findings:
    with open_regular(path) as file:
        if not is_transport_stream(file):
            return _video_file(path)
        return inspect_pipe(file, str(path), lambda size: advance(size / path.stat().st_size))


def _video_file(path: Path) -> Findings:
    info = probe(path)
    if info.container.endswith("_pipe"):  # FFmpeg's readers of single pictures
        raise StbfilterError(f"{path} is a picture; name a transport stream or a video file")
    return {"kind": "video file", "state": State.PLAIN, **info._asdict()}


def inspect_pipe(file: BinaryIO, name: str, advance: Advance = lambda size: None) -> Findings:
    survey = _Survey()
    for chunk in iter(partial(file.read, _READ_BYTES), b""):
        survey.feed(chunk)
        advance(len(chunk))
    return survey.report(name)


def inspect_live(address: Address, seconds: float, advance: Advance) -> Findings:
    # Heard first and surveyed after, as compiling the engine would overflow the socket's buffer.
    chunks, errors = listen(address, seconds, advance)
    survey = _Survey()
    for chunk in chunks:
        survey.feed(chunk)
    findings = survey.report(str(address))
    findings["errors"] |= errors
    return findings


class _FrameSample:
    """Keeps a programme's first S-frames, and counts the gaps in their numbers."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.missing = 0
        self._last: int | None = None

    def add(self, frames: np.ndarray) -> None:
        if len(self.kept) < _SAMPLE_FRAMES * frames.itemsize:
            self.kept += frames.tobytes()
        for sequence in frames["sequence"].tolist():
            gap = 0 if self._last is None else (sequence - self._last - 1) % 2**32
            self.missing += gap if gap < _SAMPLE_FRAMES else 0  # else another sender's numbers
            self._last = sequence


class _Survey:
    """Follows every programme of a transport stream, and matches nothing."""

    def __init__(self) -> None:
        self._framer, self._monitor, self._multiplex = Framer(), Monitor(), Multiplex()
        self._channels: dict[int, Channel] = {}
        self._samples: dict[Channel, _FrameSample] = defaultdict(_FrameSample)
        self._metadata_pids: set[int] = set()
        self._pmts: dict[int, Pmt] = {}  # the last of each, even if its programme has ended

    def feed(self, chunk: bytes | np.ndarray, final: bool = False) -> None:
        multiplex = self._multiplex
        packets = self._monitor.feed(self._framer.feed(chunk, final))
        firsts = packets[unit_starts(packets)]
        keys = re.finditer(re.escape(wire.KEY), firsts.tobytes())
        self._metadata_pids.update(pids(firsts)[[k.start() // PACKET_BYTES for k in keys]].tolist())
        multiplex.feed_bytes(packets.reshape(-1))
        if final:
            multiplex.end_input()
        self._pmts |= multiplex.programs
        for number in {*multiplex.tables.pmt_pids, *self._pmts} - self._channels.keys():
            self._channels[number] = multiplex.follow(None, number)
            self._channels[number].allow_analysis(False)
        self._collect()

    def _collect(self) -> None:
        for channel, update in self._multiplex.collect():
            self._samples[channel].add(update.frames)

    def report(self, name: str) -> Findings:
        self.feed(b"", final=True)
        self._collect()  # The last S-frames come a round later.
        counts = self._multiplex.counts | self._framer.counts | self._monitor.counts
        if not counts["packets"]:
            raise StbfilterError(f"{name} is not a transport stream; check what is being sent")
        programmes = [self._programme(number) for number in sorted(self._channels)]
        return {
            "kind": "transport stream",
            "packet_bytes": self._framer.size,
            "packets": counts["packets"],
            "null_packets": counts["null_packets"],
            "has_tables": bool(self._multiplex.tables.pmt_pids),
            "errors": _some(counts, _STREAM_ERRORS),
            "programmes": programmes,
        }

    def _programme(self, number: int) -> Findings:
        channel, pmt = self._channels[number], self._pmts.get(number)
        sample = self._samples[channel]
        counts, latest_s = channel.counts, channel.latest_s
        duration_s = latest_s if latest_s > 0 else None
        streams = [self._stream(s, pmt, duration_s) for s in pmt.streams] if pmt else []
        state = self._state(pmt, counts)
        metadata = None
        if state is State.ANNOTATED and pmt:
            metadata = _metadata(sample, counts, self._overhead(pmt, duration_s))
        return {
            "program": number,
            "name": channel.service_name or self._multiplex.tables.names.get(number),
            "title": channel.title,
            "state": state,
            "radio": bool(pmt and not pmt.video and pmt.sound()),
            "duration_s": duration_s,
            "streams": streams,
            "errors": _some(counts, _PROGRAMME_ERRORS) | {"missing_sframes": sample.missing},
            "metadata": metadata,
        }

    def _state(self, pmt: Pmt | None, counts: dict[str, int]) -> State:
        if pmt is None:
            return State.NO_PROGRAM
        if counts["sframes"] or counts["heartbeats"]:
            return State.ANNOTATED
        if pmt.video and self._is_scrambled(pmt.video.pid):
            return State.SCRAMBLED
        if counts["pictures"]:
            return State.PLAIN
        sound = None if pmt.video else pmt.sound()
        if not (sound and self._packets([sound.pid])):
            return State.NO_VIDEO
        return State.SCRAMBLED if self._is_scrambled(sound.pid) else State.PLAIN

    def _stream(self, stream: Stream, pmt: Pmt, duration_s: float | None) -> Findings:
        return {
            "pid": stream.pid,
            "stream_type": stream.stream_type,
            **name_stream(stream, pmt.descriptors)._asdict(),
            "is_metadata": stream.pid in self._metadata_pids,
            "scrambled": self._is_scrambled(stream.pid),
            "packets": self._packets([stream.pid]),
            "kbit_s": _kbit_s(self._packets([stream.pid]), duration_s),
        }

    def _overhead(self, pmt: Pmt, duration_s: float | None) -> Findings:
        packets = self._packets(pmt.pids & self._metadata_pids)
        return {
            "kbit_s": _kbit_s(packets, duration_s),
            "overhead": packets / max(self._packets(pmt.pids) - packets, 1),
        }

    def _packets(self, among: Iterable[int]) -> int:
        return sum(sum(self._monitor.traffic(pid)) for pid in among)

    def _is_scrambled(self, pid: int) -> bool:
        clear, scrambled = self._monitor.traffic(pid)
        return scrambled > clear


def _metadata(sample: _FrameSample, counts: dict[str, int], overhead: Findings) -> Findings:
    frames = np.frombuffer(sample.kept, wire.SFRAME)
    return {
        **overhead,
        "sframes": counts["sframes"],
        "heartbeats": counts["heartbeats"],
        "has_sound": bool((frames["present"] & PRESENT["sound"]).any()),
        "pivot_rate": {name: pivot_rate(frames, name) for name in METRICS},
        "estimated_cost": {
            "copy": estimated_cost(frames, preset("copy")),
            "similar": estimated_cost(frames, preset("similar")),
        },
    }


def _kbit_s(packets: int, duration_s: float | None) -> float | None:
    return packets * PACKET_BYTES * 8 / 1000 / duration_s if duration_s else None


def _some(counts: dict[str, int], names: Iterable[str]) -> dict[str, int]:
    return {name: counts[name] for name in names}
