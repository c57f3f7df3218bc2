"""A stretch of the ring as a transport stream of its own, holding one programme."""

from dataclasses import replace
from typing import Any

import numpy as np

from stbfilter.engine.programme import CodedPicture
from stbfilter.engine.ring import Ring
from stbfilter.ts.packet import PID_COUNT, Packetizer, pids, unit_starts
from stbfilter.ts.psi import PAT_PID, Pmt, build_pat, build_pmt
from stbfilter.ts.si import SDT_PID, build_sdt

_TABLE_PERIOD_S = 0.25  # TR 101 290 allows 0.5 s
_PMT_PID = 0x1000
_TAIL_PACKETS = 1 << 14


class Excerpt:
    """Opens with a PAT, a PMT and the first picture given, and holds only whole PES packets."""

    def __init__(self, ring: Ring, service_name: str | None) -> None:
        self._ring = ring
        self._service_name = service_name
        self._pmt: Pmt | None = None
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
            is_due = picture.random_access or picture.time_s >= self._tables_s + _TABLE_PERIOD_S
            if is_due or picture.pmt is not self._pmt:
                parts += [*self._between(at, picture.position), self._tables_for(picture)]
                at = picture.position
        parts += self._between(at, pictures[-1].position)
        return b"".join(parts)

    def finish(self, position: int) -> bytes:
        """The rest of each sound, subtitle and metadata unit that `position` cuts through."""
        if self._pmt is None:
            return b""
        packets = self._ring.read(position, position + _TAIL_PACKETS)
        all_pids, starts = pids(packets), unit_starts(packets)
        keep = np.zeros(len(packets), np.bool_)
        for stream in self._pmt.streams:
            if stream is not self._pmt.video and not self._unstarted[stream.pid]:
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
            own = all_pids == pid
            started = np.logical_or.accumulate(own & unit_starts(packets))
            keep &= ~own | started
            self._unstarted[pid] = not started[-1]
        return packets if keep.all() else packets.compress(keep, 0)

    def _tables_for(self, picture: CodedPicture) -> bytes:
        if picture.pmt is not self._pmt:
            self._follow(picture.pmt)
        self._tables_s = picture.time_s
        return b"".join(packetizer.sections(section) for packetizer, section in self._tables)

    def _follow(self, pmt: Pmt) -> None:
        self._pmt, self._version = pmt, self._version + 1
        for stream in pmt.streams:
            self._unstarted[stream.pid] |= not self._wanted[stream.pid]
        self._wanted[:] = False
        self._wanted[list(pmt.pids)] = True
        self._unstarted &= self._wanted
        pmt_pid = next(pid for pid in range(_PMT_PID, PID_COUNT) if not self._wanted[pid])
        sections = {
            PAT_PID: build_pat({pmt.program: pmt_pid}, version=self._version),
            pmt_pid: build_pmt(replace(pmt, version=self._version)),
        }
        if self._service_name:
            sections[SDT_PID] = build_sdt({pmt.program: self._service_name}, version=self._version)
        self._tables = [
            (self._packetizers.setdefault(pid, Packetizer(pid)), section)
            for pid, section in sections.items()
        ]
