"""Scanning a transport stream with the receiver's own engine."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from stbfilter.engine.channel import Channel, Update
from stbfilter.engine.cuts import CutPolicy
from stbfilter.engine.local import VideoRun
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.errors import StbfilterError
from stbfilter.media.analyser import Analyser
from stbfilter.media.sampler import CODECS
from stbfilter.media.video import open_regular
from stbfilter.scan.hit import Advance, Hit, Staging
from stbfilter.ts.framing import Framer

_RING_BYTES, _RING_BYTES_PER_S = 256 << 20, 10 << 20  # the second for each second of lead-in
_SNIFF_BYTES = 1 << 18
_READ_UNIT = 188 * 256  # whole packets, so that the engine need not copy them
_MAX_READ_UNITS = 8  # a read stays in the processor's cache
_COLLECT_S = 6.0
_MAX_COLLECT_BYTES = 16 << 20


def watch_programmes(
    path: Path,
    new_matcher: Callable[[], Matcher],
    staging: Staging | None = None,
    advance: Advance = lambda share: None,
) -> list["Watch"]:
    """Each programme that had pictures; none if the file is left to FFmpeg's libraries."""
    with open_regular(path) as file:
        if not is_transport_stream(file):
            return []
        return _Scan(new_matcher, staging).run(path, file, advance)


def is_transport_stream(file: BinaryIO) -> bool:
    head = file.read(_SNIFF_BYTES)
    file.seek(0)
    return 2 * Framer().feed(head, final=True).size > len(head)


class Watch:
    """One programme's analyser, recordings and hits."""

    def __init__(self, channel: Channel, staging: Staging | None) -> None:
        self.channel = channel
        self.hits: list[Hit] = []
        self._staging = staging
        self._analyser: Analyser | None = None
        self._paths: dict[int, Path] = {}
        self.program: int | None = None

    def take(self, update: Update) -> None:
        if pmt := self.channel.programme.pmt:
            self.program = pmt.program
        for piece in update.pieces:
            with self._path_of(piece.cut.key).open("ab") as file:
                file.write(piece.data)
        for report in update.reports:
            if report.airing.final:
                path = self._path_of(report.cut.key) if report.cut else None
                self.hits.append(Hit(report.airing, self.program, path))
        for run in update.video:
            if run.stream_type in CODECS:
                self._analyse(run)

    def _path_of(self, key: int) -> Path:
        if key not in self._paths and self._staging:
            self._paths[key] = self._staging.new_path(".ts")
        return self._paths[key]

    def _analyse(self, run: VideoRun) -> None:
        analyser = self._analyser or Analyser(run.stream_type)
        found = [each for unit in run.units for each in analyser.feed(unit.payload, unit.pts)]
        self.channel.feed_analysis(found + analyser.flush() if run.last else found)
        self._analyser = None if run.last else analyser


class _Scan:
    """Watches every programme of one file, each with a matcher of its own."""

    def __init__(self, new_matcher: Callable[[], Matcher], staging: Staging | None) -> None:
        self._new_matcher, self._staging = new_matcher, staging
        before_s = staging.padding.before_s if staging else 0
        self._multiplex = Multiplex(_RING_BYTES + int(before_s * _RING_BYTES_PER_S))
        self._watches: dict[int | None, Watch] = {}
        self._policy = CutPolicy(default=staging.padding if staging else None)

    def run(self, path: Path, file: BinaryIO, advance: Advance) -> list[Watch]:
        """Those that had pictures; none if the engine's analyser does not decode their kind."""
        stride, size = _READ_UNIT, path.stat().st_size
        while count := self._feed(file, stride):
            before_s = self._latest_s()
            self._collect()
            advance(count / size)
            rate = count / max(self._latest_s() - before_s, 1e-3)
            stride = int(min(max(rate * _COLLECT_S, _READ_UNIT), 2 * stride, _MAX_COLLECT_BYTES))
        self._multiplex.end_input()
        self._collect()
        watches = list(self._watches.values())
        for watch in watches:
            watch.take(self._multiplex.unfollow(watch.channel))
        seen = [watch for watch in watches if watch.channel.counts["sframes"]]
        if seen or any(watch.channel.counts["pictures"] for watch in watches):
            return seen
        raise StbfilterError(f"{path} {self._why_blind()}")

    def _feed(self, file: BinaryIO, wanted: int) -> int:
        total = 0
        while units := min((wanted - total) // _READ_UNIT, _MAX_READ_UNITS):
            chunk = np.empty(units * _READ_UNIT, np.uint8)
            count = file.readinto(chunk)  # type: ignore[attr-defined]
            if not count:
                break
            self._multiplex.feed_bytes(chunk[:count])
            total += count
        return total

    def _collect(self) -> None:
        self._follow_programs()
        for channel, update in self._multiplex.collect():
            self._watches[channel.program].take(update)

    def _follow_programs(self) -> None:
        """A programme that is alone is followed under any number, so joined files scan as one."""
        multiplex = self._multiplex
        numbers: list[int | None] = [*{**multiplex.tables.pmt_pids, **multiplex.programs}]
        if None in self._watches:
            first = self._watches[None].channel.programme.pmt
            numbers = [n for n in numbers if first and n != first.program]
        elif not self._watches and len(numbers) == 1:
            numbers = [None]
        for number in numbers:
            if number not in self._watches:
                channel = multiplex.follow(self._new_matcher(), number)
                channel.policy = self._policy
                self._watches[number] = Watch(channel, self._staging)

    def _latest_s(self) -> float:
        return max((c.programme.timeline.latest_s for c in self._multiplex.channels), default=0.0)

    def _why_blind(self) -> str:
        if self._multiplex.counts["scrambled_packets"]:
            return "is scrambled; descramble it first"
        return "holds no video, only sound or tables; record a television service"
