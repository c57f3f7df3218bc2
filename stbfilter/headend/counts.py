"""What a head-end has done so far. Each field's note is also the help text of its metric."""

from dataclasses import dataclass, field
from typing import Any

from stbfilter.ts.packet import PACKET_BYTES

_NOTHING_TO_DO = "no programme is clear MPEG-2, H.264 or HEVC video, or clear radio"


def _counter(note: str) -> Any:
    return field(default=0, metadata={"note": note})


def _gauge(note: str) -> Any:
    return field(default=0, metadata={"note": note, "gauge": True})


@dataclass(slots=True)
class HeadendCounts:
    """One channel's counters and gauges."""

    input_packets: int = _counter("Transport packets read.")
    skipped_bytes: int = _counter("Input bytes that were no part of a packet.")
    lost_datagrams: int = _counter("Input datagrams lost at the socket or missing from RTP.")
    send_errors: int = _counter("Datagrams that the network refused.")
    s_frames: int = _counter("S-frames written.")
    dropped_s_frames: int = _counter("S-frames given up, as when analysis fails or lags.")
    heartbeats: int = _counter("Metadata items written without a picture.")
    analysis_failures: int = _counter("Analysis processes that crashed or hung.")
    decode_errors: int = _counter("Coded pictures that could not be decoded.")
    replaced_nulls: int = _counter("Null packets overwritten.")
    added_packets: int = _counter("Packets added for want of null packets.")
    stream_seconds: float = _counter("Length of the stream so far.")
    programmes: int = _gauge("Programmes being annotated.")
    upstream_programmes: int = _gauge("Programmes that arrive annotated.")
    signal: int = _gauge("1 while input arrives.")

    def summary(self) -> list[str]:
        lines = [self._result()]
        if self.upstream_programmes:
            lines.append(f"{self.upstream_programmes} programme(s) came annotated, and stay so")
        for count, what in [
            (self.dropped_s_frames, "S-frames were dropped"),
            (self.decode_errors, "pictures could not be decoded"),
            (self.skipped_bytes, "bytes were no part of a whole packet, and were left out"),
            (self.lost_datagrams, "input datagrams were lost"),
            (self.send_errors, "datagrams could not be sent"),
        ]:
            if count:
                lines.append(f"{count:,} {what}")
        return lines

    def _result(self) -> str:
        if not self.input_packets:
            return "no input came"
        written = self.replaced_nulls + self.added_packets
        if not written:
            why = "" if self.upstream_programmes else f": {_NOTHING_TO_DO}"
            return f"{self.input_packets:,} packets passed unchanged{why}"
        kbit_per_s = written * PACKET_BYTES * 8 / 1000 / max(self.stream_seconds, 1)
        return (
            f"{self.s_frames:,} S-frames in {self.stream_seconds:,.1f} s, {kbit_per_s:.1f} kbit/s: "
            f"{self.replaced_nulls:,} null packets replaced, {self.added_packets:,} packets added "
            f"({self.added_packets / self.input_packets:.2%} overhead)"
        )
