"""One programme of a multiplex: its pictures and its metadata, on one timeline.

Radio has no pictures, so there each PES packet of the sound stands for one.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Collection
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stbfilter.engine.arrivals import Arrivals
from stbfilter.engine.items import Item, Items
from stbfilter.engine.ring import Ring
from stbfilter.ts.clock import Timeline
from stbfilter.ts.pictures import PictureFinder
from stbfilter.ts.psi import VIDEO_CODECS, Pmt, SoundTrack

_MAX_STATED = 256


class Tracks(NamedTuple):
    """A programme's map, and the streams of it that are watched."""

    pmt: Pmt
    video_pid: int | None
    video_codec: str | None
    sound: SoundTrack | None

    @property
    def lead(self) -> tuple[int | None, str | None]:
        """The PID and codec of the stream that drives the timeline."""
        is_radio = self.video_pid is None
        return self.sound if self.sound and is_radio else (self.video_pid, self.video_codec)


class CodedPicture(NamedTuple):
    """Where a picture starts in the ring, and when it is shown."""

    position: int
    time_s: float
    pts: int
    random_access: bool
    tracks: Tracks
    part: int
    """Rises where one file cannot go on: at new video, or at a break of the timeline."""


class Programme:
    """Reads the ring from `position` on. Without `arrivals` it is a file, and has no wall clock."""

    def __init__(
        self, ring: Ring, position: int, languages: Collection[str], arrivals: Arrivals | None
    ) -> None:
        self.ring = ring
        self.tracks: Tracks | None = None
        self.timeline = Timeline()
        self.pictures: list[CodedPicture] = []
        """Those in the ring, in decoding order."""
        self.picture_arrival_s = -inf
        self.pictures_seen = 0
        self.items = Items(self.timeline, self._time_without_pictures)
        self._languages, self._arrivals = languages, arrivals
        self._lead_changes = 0
        self._stated: deque[tuple[int, float]] = deque(maxlen=_MAX_STATED)
        self._finder: PictureFinder | None = None
        self._read_to = position
        self._arrival_s = 0.0
        self._picture_position = -1

    @property
    def pmt(self) -> Pmt | None:
        return self.tracks.pmt if self.tracks else None

    def follow(self, pmt: Pmt | None) -> None:
        """Take up a new map. What came while there was none is read from the ring."""
        if pmt == self.pmt:
            return
        self.digest()
        before = self.tracks
        tracks = self.tracks = _tracks_of(pmt, self._languages) if pmt else None
        if before:
            self._read_to = self.ring.end
        self._lead_changes += not (before and tracks and before.lead == tracks.lead)
        if not (pmt and tracks):
            self._finder = None
            self.items.follow(None)
        elif not before or _pids_read(before) != _pids_read(tracks):
            self._finder = PictureFinder(pmt, tracks.lead[0])
            self.items.follow(pmt)
            for position, packets, arrival_s in self.ring.batches(self._read_to, self.ring.end):
                self.feed(packets, position, arrival_s)

    def state_utc(self, utc_s: float) -> None:
        """The source says when the next picture to enter the ring aired."""
        self._stated.append((self.ring.end, utc_s))

    def feed(self, packets: np.ndarray, position: int, arrival_s: float) -> None:
        if self._finder is None:
            return
        self._arrival_s = arrival_s
        while (count := self._finder.feed(packets, position, arrival_s)) < len(packets):
            self.digest()
            packets, position = packets[count:], position + count

    def digest(self) -> None:
        """Put the pictures and items that have been found on the timeline, in stream order."""
        tracks = self.tracks
        if self._finder is None or tracks is None:
            return
        marks, tapped, positions = self._finder.take()
        if positions:
            self.items.read(tapped, positions)
        waiting, is_radio = self.items.waiting, tracks.video_pid is None
        for position, pts, dts, arrival_s, clock_run, flagged, random_access in marks:
            if waiting and waiting[0].position < position:
                self.items.place(position)
            time_s = self._advance(pts, dts, arrival_s, flagged, clock_run)
            is_entry, part = random_access or is_radio, self._lead_changes + self.timeline.breaks
            self.pictures.append(CodedPicture(position, time_s, pts, is_entry, tracks, part))
            self._picture_position = position
        if marks:
            self.picture_arrival_s = marks[-1][3]
            self.pictures_seen += len(marks)
        if waiting:
            self.items.place(self.ring.end)
        if self._arrivals:
            self._anchor(self._arrivals)

    def end(self) -> None:
        """The stream is over, so its last picture is whole."""
        self.digest()
        self.items.place(self.ring.end, patience=0)
        if self.pictures and self.pictures[-1].position < self.ring.end:
            last = self.pictures[-1]
            self.pictures.append(last._replace(position=self.ring.end, random_access=False))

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

    def entry_for(self, time_s: float, lead_in_s: float) -> CodedPicture | None:
        """Where to start a file that shows `time_s`, with as much lead-in as can precede it."""
        shown = next((each for each in self.pictures if each.time_s >= time_s), None)
        if not (shown := shown or next(reversed(self.pictures), None)):
            return None
        first = bisect_left(self.pictures, shown.part, key=attrgetter("part"))
        return self.entry_before(time_s - lead_in_s, self.pictures[first].position)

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

    def _advance(
        self, pts: int, dts: int, arrival_s: float, flagged: bool = False, clock_run: int = 0
    ) -> float:
        arrivals, absent_s = self._arrivals, 0.0
        if arrivals is None:
            return self.timeline.advance(pts, dts, flagged, clock_run)
        if arrival_s != arrivals.arrival_s:
            arrivals.reach(self.timeline)
            absent_s = arrivals.begin(arrival_s)
        return self.timeline.advance(pts, dts, flagged, clock_run, arrivals.due_s, absent_s)

    def _anchor(self, arrivals: Arrivals) -> None:
        arrivals.reach(self.timeline)
        stated = self._stated
        while stated and (index := self.index_at(stated[0][0])) < len(self.pictures):
            arrivals.state(self.pictures[index].time_s, stated.popleft()[1])

    def _time_without_pictures(self, item: Item) -> float | None:
        """Where the video is scrambled or absent, the metadata's own stamps drive the timeline."""
        if self._picture_position > item.position or self.tracks is None:
            return None
        time_s = self._advance(item.pts, item.pts, self._arrival_s)
        if not self.pictures or item.position > self.pictures[-1].position:
            part = self._lead_changes + self.timeline.breaks
            self.pictures.append(
                CodedPicture(item.position, time_s, item.pts, True, self.tracks, part)
            )
        return time_s


def _tracks_of(pmt: Pmt, languages: Collection[str]) -> Tracks:
    video, sound = pmt.video, pmt.sound(languages)
    if video is None:
        return Tracks(pmt, None, None, sound)
    return Tracks(pmt, video.pid, VIDEO_CODECS[video.stream_type], sound)


def _pids_read(tracks: Tracks) -> tuple[object, ...]:
    return tracks.lead, tracks.pmt.pcr_pid, [s.pid for s in tracks.pmt.streams if s.may_be_klv]
