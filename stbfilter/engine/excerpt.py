"""A stretch of the ring as a transport stream of its own, holding one programme."""

from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from stbfilter.engine.cuts import SOUND_LAG_S
from stbfilter.engine.programme import CodedPicture, Programme, Tracks
from stbfilter.engine.ring import Ring
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.packet import PID_COUNT, Packetizer, pids, unit_starts
from stbfilter.ts.pes import stamped_units
from stbfilter.ts.psi import DIGICIPHER_VIDEO, MPEG2_VIDEO, PAT_PID, build_pat, build_pmt
from stbfilter.ts.si import SDT_PID, build_sdt

_TABLE_PERIOD_S = 0.25  # TR 101 290 allows 0.5 s
_PMT_PID = 0x1000
_TAIL_PACKETS = 1 << 14
_MAX_TRAIL = 3 * PTS_HZ  # of a stream behind the pictures; one further off has a clock of its own


class Footage(NamedTuple):
    """A whole excerpt."""

    data: bytes
    first_s: float
    """The time of its first picture."""


def footage(
    programme: Programme, name: str | None, start_s: float, end_s: float, lead_in_s: float = 0.0
) -> Footage | None:
    """From the entry before `start_s` until `end_s`, a break, or the end of the ring."""
    entry = programme.entry_for(start_s, lead_in_s)
    if entry is None:
        return None
    following = programme.pictures[programme.index_at(entry.position) :]
    pictures = list(
        takewhile(lambda p: p.part == entry.part and p.time_s <= end_s + SOUND_LAG_S, following)
    )
    if len(pictures) < 2:
        return None
    excerpt = Excerpt(programme.ring, name)
    return Footage(excerpt.write(pictures) + excerpt.finish(pictures[-1].position), entry.time_s)


class Excerpt:
    """Opens with a PAT, a PMT and the first picture given, and holds only whole PES packets.

    No stream begins before that picture, so that every player counts time from it.
    """

    def __init__(self, ring: Ring, service_name: str | None) -> None:
        self._ring = ring
        self._service_name = service_name
        self._tracks: Tracks | None = None
        self._first_pts = 0
        self._version = -1
        self._tables: list[tuple[Packetizer, bytes]] = []
        self._packetizers: dict[int, Packetizer] = {}
        self._tables_s = -float("inf")
        self._wanted = np.zeros(PID_COUNT, np.bool_)
        self._unstarted = np.zeros(PID_COUNT, np.bool_)

    def write(self, pictures: list[CodedPicture]) -> bytes:
        """Everything from the first of `pictures` up to, but not including, the last."""
        if len(pictures) < 2:
            return b""
        parts: list[Any] = []  # views of the ring, so that joining them is the only copy
        at = pictures[0].position
        for picture in pictures[:-1]:
            is_key = picture.random_access and picture.tracks.video_pid is not None
            is_due = is_key or picture.time_s >= self._tables_s + _TABLE_PERIOD_S
            if is_due or picture.tracks is not self._tracks:
                parts += [*self._between(at, picture.position), self._tables_for(picture)]
                at = picture.position
        parts += self._between(at, pictures[-1].position)
        return b"".join(parts)

    def finish(self, position: int) -> bytes:
        """The rest of each sound, subtitle and metadata unit that `position` cuts through."""
        if self._tracks is None:
            return b""
        packets = self._ring.read(position, position + _TAIL_PACKETS)
        all_pids, starts = pids(packets), unit_starts(packets)
        keep = np.zeros(len(packets), np.bool_)
        for stream in self._tracks.pmt.streams:
            if stream.pid != self._tracks.lead[0] and not self._unstarted[stream.pid]:
                own = all_pids == stream.pid
                keep |= own & ~np.logical_or.accumulate(own & starts)
        return packets[keep].tobytes()

    def _between(self, start: int, end: int) -> list[np.ndarray]:
        batches = self._ring.batches(start, end) if start < end else []
        return [self._select(batch.packets) for batch in batches]

    def _select(self, packets: np.ndarray) -> np.ndarray:
        all_pids = pids(packets)
        keep = self._wanted[all_pids]
        for pid in set(all_pids[self._unstarted[all_pids]].tolist()):
            own, units = all_pids == pid, stamped_units(packets)
            starts, early = unit_starts(packets), (self._first_pts - units["pts"]) % PTS_WRAP
            starts[units["row"][(early > 0) & (early < _MAX_TRAIL)]] = False
            started = np.logical_or.accumulate(own & starts)
            keep &= ~own | started
            self._unstarted[pid] = not started[-1]
        return packets if keep.all() else packets.compress(keep, 0)

    def _tables_for(self, picture: CodedPicture) -> bytes:
        if picture.tracks is not self._tracks:
            self._follow(picture)
        self._tables_s = picture.time_s
        return b"".join(packetizer.sections(section) for packetizer, section in self._tables)

    def _follow(self, picture: CodedPicture) -> None:
        self._tracks, self._first_pts = picture.tracks, picture.pts
        self._version += 1
        pmt = picture.tracks.pmt
        # Few players know MPEG-2 video under cable's own number.
        streams = tuple(
            replace(each, stream_type=MPEG2_VIDEO)
            if each.stream_type == DIGICIPHER_VIDEO and pmt.is_video(each)
            else each
            for each in pmt.streams
        )
        for stream in pmt.streams:
            self._unstarted[stream.pid] |= not self._wanted[stream.pid]
        self._wanted[:] = False
        self._wanted[list(pmt.pids)] = True
        self._unstarted &= self._wanted
        pmt_pid = next(pid for pid in range(_PMT_PID, PID_COUNT) if not self._wanted[pid])
        sections = {
            PAT_PID: build_pat({pmt.program: pmt_pid}, version=self._version),
            pmt_pid: build_pmt(replace(pmt, streams=streams, version=self._version)),
        }
        if self._service_name:
            sections[SDT_PID] = build_sdt({pmt.program: self._service_name}, version=self._version)
        self._tables = [
            (self._packetizers.setdefault(pid, Packetizer(pid)), section)
            for pid, section in sections.items()
        ]
