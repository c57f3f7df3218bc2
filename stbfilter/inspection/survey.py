"""What a stream or a video file holds, as the receiver's engine sees it."""

import re
import time
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from stbfilter.descriptors.metrics import METRICS
from stbfilter.engine.airing import Airing
from stbfilter.engine.channel import Channel, State
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.errors import StbfilterError
from stbfilter.filtering.estimate import estimated_cost, pivot_rate
from stbfilter.filtering.measure import preset
from stbfilter.media.video import open_regular, probe
from stbfilter.metadata import wire
from stbfilter.net.address import UdpAddress
from stbfilter.net.batch import BatchBuffer
from stbfilter.net.receive import UdpReceiver
from stbfilter.scan.hit import Advance
from stbfilter.scan.transport import is_transport_stream
from stbfilter.ts.framing import Framer
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import PACKET_BYTES, pids, unit_starts
from stbfilter.ts.psi import Pmt, Stream
from stbfilter.ts.rtp import Unwrapper
from stbfilter.ts.stream_types import name_stream

Report = dict[str, Any]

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


def inspect_file(path: Path, advance: Advance) -> Report:
    with open_regular(path) as file:
        if not is_transport_stream(file):
            return _video_file(path)
        return inspect_pipe(file, str(path), lambda size: advance(size / path.stat().st_size))


def _video_file(path: Path) -> Report:
    info = probe(path)
    if info.container.endswith("_pipe"):  # FFmpeg's readers of single pictures
        raise StbfilterError(f"{path} is a picture; name a transport stream or a video file")
    return {"kind": "video file", "state": State.PLAIN, **info._asdict()}


def inspect_pipe(file: BinaryIO, name: str, advance: Advance = lambda size: None) -> Report:
    survey = _Survey()
    for chunk in iter(partial(file.read, _READ_BYTES), b""):
        survey.feed(chunk)
        advance(len(chunk))
    return survey.report(name)


def inspect_live(address: UdpAddress, seconds: float, advance: Advance) -> Report:
    # Heard first and surveyed after, as compiling the engine would overflow the socket's buffer.
    chunks, errors = _listen(address, seconds, advance)
    if not any(map(len, chunks)):
        raise StbfilterError(
            f"no stream came from {address} in {seconds:g} s; check the sender and the interface"
        )
    survey = _Survey()
    for chunk in chunks:
        survey.feed(chunk)
    report = survey.report(str(address))
    report["errors"] |= errors
    return report


def _listen(
    address: UdpAddress, seconds: float, advance: Advance
) -> tuple[list[np.ndarray], dict[str, int]]:
    buffer, unwrapper, chunks = BatchBuffer(), Unwrapper(), []
    unwrapper.feed(np.zeros((0, PACKET_BYTES), np.uint8), np.zeros(0, np.int32), 0.0)  # compiles it
    with closing(UdpReceiver(address)) as receiver:
        end_s = time.monotonic() + seconds
        while (now_s := time.monotonic()) < end_s:
            time.sleep(receiver.period_s)
            chunks += [unwrapper.feed(*batch, now_s) for batch in buffer.drain(receiver.fileno())]
            advance(receiver.period_s / seconds)
        chunks.append(unwrapper.release(np.inf))
        lost = unwrapper.counts["rtp_lost"]
        return chunks, {"rtp_lost": lost, "local_drops": receiver.local_drops}


class _Sampler(Matcher):
    """Keeps a programme's first S-frames, and counts the gaps in their numbers."""

    def __init__(self, no_filters: FilterSet) -> None:
        super().__init__(no_filters)
        self.kept = bytearray()
        self.missing = 0
        self._last: int | None = None

    def feed(self, frames: np.ndarray) -> list[Airing]:
        if len(self.kept) < _SAMPLE_FRAMES * frames.itemsize:
            self.kept += frames.tobytes()
        for sequence in frames["sequence"].tolist():
            gap = 0 if self._last is None else (sequence - self._last - 1) % 2**32
            self.missing += gap if gap < _SAMPLE_FRAMES else 0  # else another sender's numbers
            self._last = sequence
        return []


class _Survey:
    def __init__(self) -> None:
        self._framer, self._monitor, self._multiplex = Framer(), Monitor(), Multiplex()
        self._no_filters = FilterSet([])
        self._channels: dict[int, tuple[Channel, _Sampler]] = {}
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
            sampler = _Sampler(self._no_filters)
            self._channels[number] = multiplex.follow(sampler, number), sampler
            self._channels[number][0].analyse = False
        multiplex.collect()

    def report(self, name: str) -> Report:
        self.feed(b"", final=True)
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

    def _programme(self, number: int) -> Report:
        (channel, sampler), pmt = self._channels[number], self._pmts.get(number)
        counts, latest_s = channel.counts, channel.programme.timeline.latest_s
        duration_s = latest_s if latest_s > 0 else None
        streams = [self._stream(s, pmt, duration_s) for s in pmt.streams] if pmt else []
        state = self._state(pmt, counts)
        metadata = None
        if state is State.ANNOTATED and pmt:
            metadata = _metadata(sampler, counts, self._overhead(pmt, duration_s))
        return {
            "program": number,
            "name": channel.service_name or self._multiplex.tables.names.get(number),
            "title": channel.title,
            "state": state,
            "duration_s": duration_s,
            "streams": streams,
            "errors": _some(counts, _PROGRAMME_ERRORS) | {"missing_sframes": sampler.missing},
            "metadata": metadata,
        }

    def _state(self, pmt: Pmt | None, counts: dict[str, int]) -> State:
        if pmt is None:
            return State.NO_PROGRAM
        if counts["sframes"] or counts["heartbeats"]:
            return State.ANNOTATED
        if pmt.video and self._is_scrambled(pmt.video.pid):
            return State.SCRAMBLED
        return State.PLAIN if counts["pictures"] else State.NO_VIDEO

    def _stream(self, stream: Stream, pmt: Pmt, duration_s: float | None) -> Report:
        return {
            "pid": stream.pid,
            "stream_type": stream.stream_type,
            **name_stream(stream, pmt.descriptors)._asdict(),
            "is_metadata": stream.pid in self._metadata_pids,
            "scrambled": self._is_scrambled(stream.pid),
            "packets": self._packets([stream.pid]),
            "kbit_s": _kbit_s(self._packets([stream.pid]), duration_s),
        }

    def _overhead(self, pmt: Pmt, duration_s: float | None) -> Report:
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


def _metadata(sampler: _Sampler, counts: dict[str, int], overhead: Report) -> Report:
    frames = np.frombuffer(sampler.kept, wire.SFRAME)
    return {
        **overhead,
        "sframes": counts["sframes"],
        "heartbeats": counts["heartbeats"],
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
