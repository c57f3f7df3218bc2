"""Scanning a transport stream with the receiver's own engine."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from stbfilter.engine.channel import Channel, State, Update
from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.local import MAX_ROUND_PICTURES
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.errors import StbfilterError
from stbfilter.media.analyser import ChannelAnalyser
from stbfilter.media.closelook import look_closely
from stbfilter.media.containers import open_regular
from stbfilter.ts.framing import Framer
from stbfilter.ts.stream_types import name_stream

_RING_BYTES, _RING_BYTES_PER_S = 256 << 20, 10 << 20  # the second for each second of lead-in
_SNIFF_BYTES = 1 << 18
_READ_UNIT = 188 * 256  # whole packets, so that the engine need not copy them
_MAX_READ_UNITS = 8  # a read stays in the processor's cache
_COLLECT_S = 6.0
_SKIMMING_S = 1.0  # full analysis goes on for up to a round longer than it needs to
_CLOSING_ROUNDS = 3  # to analyse what is left, to match it, and to take up the verdicts on it
_MAX_COLLECT_BYTES = 16 << 20


def read_programmes(
    path: Path,
    filters: FilterSet | None = None,
    padding: Padding | None = None,
    advance: Callable[[float], None] = lambda share: None,
    may_skim: bool = False,
) -> Iterator[tuple[Channel, Update]]:
    """The S-frames, airings and recorded pieces of every programme, as the file is read.

    Airings are recorded if there is a `padding`. Nothing at all comes of a file that is left to
    FFmpeg's libraries: another format, or video of a kind that the analyser does not decode.
    With `may_skim`, the airings are the same, but many S-frames may lack their pictures.
    """
    with open_regular(path) as file:
        if is_transport_stream(file):
            yield from _Scan(filters, padding, may_skim).run(path, file, advance)


def is_transport_stream(file: BinaryIO) -> bool:
    head = file.read(_SNIFF_BYTES)
    file.seek(0)
    return 2 * Framer().feed(head, final=True).size > len(head)


class _Scan:
    """Watches every programme of one file, each with a matcher of its own."""

    def __init__(self, filters: FilterSet | None, padding: Padding | None, may_skim: bool) -> None:
        before_s = padding.before_s if padding else 0
        self._multiplex = Multiplex(_RING_BYTES + int(before_s * _RING_BYTES_PER_S))
        self._filters, self._policy = filters, CutPolicy(default=padding)
        self._skims = bool(may_skim and filters and not filters.pictures.definitions)
        self._analysers: defaultdict[Channel, ChannelAnalyser] = defaultdict(ChannelAnalyser)

    def run(
        self, path: Path, file: BinaryIO, advance: Callable[[float], None]
    ) -> Iterator[tuple[Channel, Update]]:
        stride, size, reached_s = _READ_UNIT, path.stat().st_size, 0.0
        while count := self._feed(file, stride):
            yield from self._collect()
            advance(count / size)
            before_s, reached_s = reached_s, self._latest_s()
            rate = count / max(reached_s - before_s, 1e-3)
            is_plain = any(each.state is State.PLAIN for each in self._multiplex.channels)
            round_s = _SKIMMING_S if self._skims and is_plain else _COLLECT_S
            stride = int(min(max(rate * round_s, _READ_UNIT), 2 * stride, _MAX_COLLECT_BYTES))
        self._multiplex.end_input()
        for _ in range(_CLOSING_ROUNDS):
            yield from self._collect()
        channels = list(self._multiplex.channels)
        for channel in channels:
            yield from self._take(channel, self._multiplex.unfollow(channel))
        if not any(channel.counts["pictures"] or channel.counts["sframes"] for channel in channels):
            self._refuse_if_unreadable(path)

    def _feed(self, file: BinaryIO, wanted: int) -> int:
        """Stops early where the bit rate falls, as a round can hold only so many pictures."""
        total, before = 0, self._pictures()
        while units := min((wanted - total) // _READ_UNIT, _MAX_READ_UNITS):
            chunk = np.empty(units * _READ_UNIT, np.uint8)
            count = file.readinto(chunk)  # type: ignore[attr-defined]
            self._multiplex.feed_bytes(chunk[:count])
            total += count
            if not count or self._pictures() - before > MAX_ROUND_PICTURES:
                break
        return total

    def _collect(self) -> Iterator[tuple[Channel, Update]]:
        self._follow_programs()
        for channel, update in self._multiplex.collect():
            yield from self._take(channel, update)

    def _take(self, channel: Channel, update: Update) -> Iterator[tuple[Channel, Update]]:
        for run in update.coded:
            channel.feed_analysis(self._analysers[channel].analyse(run))
        for look in update.looks:
            footage = channel.footage_for(look)
            channel.settle(look, look_closely(look, *footage) if footage else None)
        if len(update.frames) or update.airings or update.pieces:
            yield channel, update

    def _follow_programs(self) -> None:
        """A programme that is alone is followed under any number, so joined files scan as one."""
        multiplex = self._multiplex
        numbers: list[int | None] = [*{**multiplex.tables.pmt_pids, **multiplex.programs}]
        followed = {channel.program: channel for channel in multiplex.channels}
        if None in followed:
            first = followed[None].programme.pmt
            numbers = [n for n in numbers if first and n != first.program]
        elif not followed and len(numbers) == 1:
            numbers = [None]
        for number in numbers:
            if number not in followed:
                matcher = None if self._filters is None else Matcher(self._filters, can_look=True)
                channel = multiplex.follow(matcher, number)
                channel.record_by(self._policy)
                channel.skims = self._skims

    def _pictures(self) -> int:
        return sum(each.programme.pictures_seen for each in self._multiplex.channels)

    def _latest_s(self) -> float:
        return max((c.latest_s for c in self._multiplex.channels), default=0.0)

    def _refuse_if_unreadable(self, path: Path) -> None:
        """FFmpeg may yet read sound of another kind, or sound whose video never came."""
        if self._multiplex.counts["scrambled_packets"]:
            raise StbfilterError(f"{path} is scrambled; descramble it first")
        maps = self._multiplex.programs.values()
        if not any(name_stream(s, m.descriptors).kind == "sound" for m in maps for s in m.streams):
            raise StbfilterError(
                f"{path} holds no video or sound; record a television or radio service"
            )
