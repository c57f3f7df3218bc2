"""One programme of a multiplex: its pictures and its metadata, on one timeline."""

from bisect import bisect_left
from collections import deque
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stbfilter.engine.arrivals import Arrivals
from stbfilter.engine.ring import Ring
from stbfilter.metadata import wire
from stbfilter.ts.clock import Timeline
from stbfilter.ts.pes import PesReader, klv_item
from stbfilter.ts.pictures import PictureFinder
from stbfilter.ts.psi import Pmt

_MAX_WAITING_ITEMS = 25  # five seconds of metadata that no picture is near
_METADATA_PID_HOLD_S = 3


class CodedPicture(NamedTuple):
    position: int
    time_s: float
    pts: int
    random_access: bool
    pmt: Pmt


class _Item(NamedTuple):
    position: int
    pts: int
    data: bytes


class Programme:
    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        self.pmt: Pmt | None = None
        self.timeline = Timeline()
        self.arrivals = Arrivals()
        self.pictures: list[CodedPicture] = []
        """Those in the ring, in decoding order."""
        self.picture_arrival_s = -inf
        self.video_since = 0
        """The position from which the video has had its present PID and type."""
        self.metadata_lag_s = 0.0
        self.counts = dict.fromkeys(
            (
                "pictures",
                "heartbeats",
                "corrupt_metadata",
                "unsupported_metadata",
                "untimed_metadata",
            ),
            0,
        )
        self._finder: PictureFinder | None = None
        self._read_to = 0
        self._arrival_s = 0.0
        self._picture_position = -1
        self._readers: list[PesReader] = []
        self._metadata_pid: int | None = None
        self._waiting: deque[_Item] = deque()
        self._is_blind = False
        self._items: list[bytes] = []
        self._times_s: list[float] = []
        self._item_s = -inf

    @property
    def may_have_metadata(self) -> bool:
        return bool(self._readers)

    def follow(self, pmt: Pmt | None) -> None:
        """Take up a new map. What came while there was none is read from the ring."""
        if pmt == self.pmt:
            return
        self.digest()
        before, self.pmt = self.pmt, pmt
        if before is not None:
            self._read_to = self.ring.end
        if _video_of(before) != _video_of(pmt):
            self.video_since = self._read_to
        if pmt is None:
            self._finder, self._readers = None, []
        elif before is None or _pids_read(before) != _pids_read(pmt):
            self._finder = PictureFinder(pmt)
            self._readers = [PesReader(s.pid) for s in pmt.streams if s.may_be_klv]
            for position, packets, arrival_s in self.ring.batches(self._read_to, self.ring.end):
                self.feed(packets, position, arrival_s)

    def feed(self, packets: np.ndarray, position: int, arrival_s: float) -> None:
        if self._finder is None:
            return
        self._arrival_s = arrival_s
        while (count := self._finder.feed(packets, position, arrival_s)) < len(packets):
            self.digest()
            packets, position = packets[count:], position + count

    def digest(self) -> None:
        """Put the pictures and items that have been found on the timeline, in stream order."""
        if self._finder is None or self.pmt is None:
            return
        marks, tapped, positions = self._finder.take()
        if positions:
            self._read_items(tapped, positions)
        waiting, advance, pmt = self._waiting, self.timeline.advance, self.pmt
        for position, pts, dts, arrival_s, clock_run, flagged, random_access in marks:
            if waiting and waiting[0].position < position:
                self._place_items(position)
            time_s = advance(pts, dts, arrival_s, flagged, clock_run)
            self.arrivals.note(time_s, arrival_s)
            self.pictures.append(CodedPicture(position, time_s, pts, random_access, pmt))
            self._picture_position, self._is_blind = position, False
        if marks:
            self.picture_arrival_s = marks[-1][3]
            self.counts["pictures"] += len(marks)
        if waiting:
            self._place_items(self.ring.end)

    def end(self) -> None:
        """The stream is over, so its last picture is whole."""
        self.digest()
        self._place_items(self.ring.end, patience=0)
        if self.pictures:
            last = self.pictures[-1]
            self.pictures.append(last._replace(position=self.ring.end, random_access=False))

    def take_frames(self) -> np.ndarray | None:
        """The S-frames that metadata has brought since the last call, if any."""
        if not self._items:
            return None
        decoded = wire.decode(self._items, self._times_s)
        self._items, self._times_s = [], []
        if len(decoded.frames) == 0 or any(decoded[1:]):
            self.counts["heartbeats"] += decoded.heartbeats
            self.counts["corrupt_metadata"] += decoded.corrupt
            self.counts["unsupported_metadata"] += decoded.unsupported
        return decoded.frames if len(decoded.frames) else None

    def index_at(self, position: int) -> int:
        """Of the first picture at or after a position."""
        return bisect_left(self.pictures, position, key=attrgetter("position"))

    def entry_before(self, time_s: float, position: int = 0) -> CodedPicture | None:
        """Where to start decoding to see `time_s`, or as soon after it as the ring allows."""
        held = self.pictures[self.index_at(max(position, self.ring.start)) :]
        entries = [picture for picture in held if picture.random_access]
        # A stream may mark no picture as an entry; its decoder must then find its own way in.
        entries = entries or held
        earlier = (picture for picture in reversed(entries) if picture.time_s <= time_s)
        return next(earlier, entries[0] if entries else None)

    def forget_before(self, time_s: float) -> None:
        """Drop the pictures that are not needed to see `time_s`."""
        old = entry = 0
        for picture in self.pictures:
            if picture.time_s > time_s and picture.position >= self.ring.start:
                break
            old += 1
            if picture.random_access and picture.position >= self.ring.start:
                entry = old
        del self.pictures[: entry - 1 if entry and time_s < inf else old]

    def _read_items(self, packets: np.ndarray, positions: list[int]) -> None:
        for reader in self._readers:
            first = reader.position
            for unit in reader.feed(packets):
                item = klv_item(unit.payload, wire.KEY)
                if item is None or not self._is_metadata_pid(reader.pid):
                    continue
                if unit.pts is None:
                    self.counts["untimed_metadata"] += 1
                else:
                    position = positions[unit.position - first] if unit.position >= first else -1
                    self._waiting.append(_Item(position, unit.pts, item))

    def _is_metadata_pid(self, pid: int) -> bool:
        """Of two annotations, keep to one for as long as it lasts."""
        if pid != self._metadata_pid:
            is_listed = any(reader.pid == self._metadata_pid for reader in self._readers)
            silent_s = self.timeline.latest_s - self._item_s - self.metadata_lag_s
            if is_listed and (self._waiting or silent_s < _METADATA_PID_HOLD_S):
                return False
            self._metadata_pid = pid
        return True

    def _place_items(self, before: int, patience: int = _MAX_WAITING_ITEMS) -> None:
        waiting = self._waiting
        while waiting and waiting[0].position < before:
            item = waiting[0]
            time_s = None if self._is_blind else self.timeline.place(item.pts)
            if time_s is None:
                is_due = len(waiting) > patience and waiting[patience].position < before
                if not (is_due or self._is_blind):
                    return
                time_s = self._time_without_pictures(item)
            waiting.popleft()
            if time_s is None:
                self.counts["untimed_metadata"] += 1
                continue
            self._items.append(item.data)
            self._times_s.append(time_s)
            self._item_s, self.metadata_lag_s = time_s, self.timeline.latest_s - time_s

    def _time_without_pictures(self, item: _Item) -> float | None:
        """Where the video is scrambled or absent, the metadata's own stamps drive the timeline."""
        if self._picture_position > item.position or self.pmt is None:
            return None
        self._is_blind = True
        time_s = self.timeline.advance(item.pts, item.pts, self._arrival_s)
        self.arrivals.note(time_s, self._arrival_s)
        if not self.pictures or item.position > self.pictures[-1].position:
            self.pictures.append(CodedPicture(item.position, time_s, item.pts, True, self.pmt))
        return time_s


def _video_of(pmt: Pmt | None) -> tuple[int, int] | None:
    video = pmt.video if pmt else None
    return (video.pid, video.stream_type) if video else None


def _pids_read(pmt: Pmt) -> tuple[object, ...]:
    return _video_of(pmt), pmt.pcr_pid, [s.pid for s in pmt.streams if s.may_be_klv]
