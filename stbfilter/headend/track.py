"""One programme's metadata stream on its way out: S-frames, and heartbeats in the gaps."""

from collections.abc import Iterator
from typing import NamedTuple

from stbfilter.headend.batch import Edit
from stbfilter.headend.counts import Counts
from stbfilter.headend.programme import Programme
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.clock import PTS_HZ, pts_step, read_pcrs
from stbfilter.ts.packet import Packetizer
from stbfilter.ts.pes import METADATA_STREAM_ID, build_pes

HEARTBEAT_S = 0.5  # TR 101 290, 2.5: a PTS at least every 0.7 s
_HEARTBEAT_LEAD_S = 0.1  # so that its PTS is not yet past when it arrives
_MAX_VIDEO_LEAD_S = 10  # 2.4.2.6: the longest that a picture may wait in the decoder's buffer


class Unit(NamedTuple):
    row: int
    """The unit may go before this row of the batch, but no earlier."""
    packets: bytes


class Track:
    def __init__(self, programme: Programme, counts: Counts) -> None:
        self.programme = programme
        self._counts = counts
        self._annotator = Annotator()
        self._packetizer: Packetizer | None = None
        self._first = 0  # the position before which the next unit may not go
        self._end: int | None = None
        self._sent_s: float | None = None
        self._pts: int | None = None
        self._clock: tuple[int, float] | None = None  # a recent PCR, in PTS ticks, and its time

    def announce(self, pid: int | None, position: int) -> None:
        """Note what the PMT that ends before this position says of the metadata stream."""
        if pid is None:
            if self._end is None:
                self._end = position
        elif self._packetizer is None or self._packetizer.pid != pid:
            self._packetizer, self._first, self._end = Packetizer(pid), position, None
        elif self._end is not None:
            self._first, self._end, self._sent_s = position, None, None

    def units(self, edit: Edit) -> Iterator[Unit]:
        """What belongs in this batch. An S-frame follows the first packet of its picture."""
        analysis, end = self.programme.analysis, edit.position + len(edit.batch)
        while analysis and analysis.results and analysis.results[0].position < end:
            position, pts, description = analysis.results[0]
            is_listed = self._packetizer and (self._end is None or position < self._end)
            if not is_listed and self.programme.is_on_at(end - 1):
                break  # no PMT has named the stream yet
            analysis.results.popleft()
            if is_listed:
                yield from self._heartbeats(edit, position)
                self._counts.s_frames += 1
                yield self._unit(edit, position + 1, self._annotator.annotate(description), pts)
        yield from self._heartbeats(edit, end)
        self._read_clock(edit, len(edit.batch))

    def _heartbeats(self, edit: Edit, end: int) -> Iterator[Unit]:
        batch = edit.batch
        end = min(end, self._end or end, self.programme.end_position or end)
        if self._packetizer is None or self._first >= end:
            return
        if self._sent_s is None:
            self._sent_s = float(batch.times_s[max(0, self._first - edit.position)])
        while edit.position + (row := batch.row_after(self._sent_s + HEARTBEAT_S)) < end:
            self._read_clock(edit, row + 1)
            pts = self._heartbeat_pts(float(batch.times_s[row]))
            if pts is None:
                return
            self._counts.heartbeats += 1
            yield self._unit(edit, edit.position + row, self._annotator.heartbeat(), pts)

    def _read_clock(self, edit: Edit, end_row: int) -> None:
        rows, ticks = read_pcrs(edit.batch.packets[:end_row], self.programme.pmt.pcr_pid)
        if len(rows):
            self._clock = int(ticks[-1]) // 300, float(edit.batch.times_s[rows[-1]])

    def _heartbeat_pts(self, time_s: float) -> int | None:
        """The present by the programme's clock, kept after the last stamp that we sent."""
        following = None if self._pts is None else self._pts + 1
        if self._clock is None:
            return following
        present = self._clock[0] + round((time_s - self._clock[1] + _HEARTBEAT_LEAD_S) * PTS_HZ)
        if following is not None and 0 < pts_step(present, following) < _MAX_VIDEO_LEAD_S * PTS_HZ:
            return following
        return present

    def _unit(self, edit: Edit, position: int, item: bytes, pts: int) -> Unit:
        assert self._packetizer is not None
        self._first = max(position, self._first, edit.position)
        row = self._first - edit.position
        self._sent_s, self._pts = float(edit.batch.times_s[min(row, len(edit.batch) - 1)]), pts
        return Unit(row, self._packetizer.pes(build_pes(METADATA_STREAM_ID, item, pts)))
