"""One programme's metadata stream on its way out: S-frames, and heartbeats in the gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stbfilter.headend.batch import Edit
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.programme import Intake
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.clock import PTS_HZ, pts_step, read_pcrs
from stbfilter.ts.packet import Packetizer
from stbfilter.ts.pes import METADATA_STREAM_ID, build_pes

HEARTBEAT_S = 0.5  # TR 101 290, 2.5: a PTS at least every 0.7 s
_HEARTBEAT_LEAD_S = 0.1  # so that its PTS is not yet past when it arrives
_MARGIN_S = 0.03
_MAX_UNLISTED_S_FRAMES = 1000
_MAX_VIDEO_LEAD_S = 10  # 2.4.2.6: the longest that a picture may wait in the decoder's buffer


class Unit(NamedTuple):
    """One item, as transport packets."""

    row: int
    """The unit may go before this row of the batch, but no earlier."""
    packets: bytes


class MetadataTrack:
    """Makes one programme's items, and says how early each may go in the output."""

    def __init__(
        self, programme: Intake, packetizers: dict[int, Packetizer], counts: HeadendCounts
    ) -> None:
        self.programme = programme
        self._packetizers = packetizers  # shared, as a PID's counter outlives its programme
        self._counts = counts
        self._annotator = Annotator()
        self._packetizer: Packetizer | None = None
        self._first = 0  # the position before which the next unit may not go
        self._end: int | None = None
        self._sent_s: float | None = None
        self._pts: int | None = None
        self._clock: tuple[int, float] | None = None  # a recent PCR, in PTS ticks, and its time
        self._pcrs = np.empty(0), np.empty(0)  # rows and values, in the present batch

    def announce(self, pid: int | None, position: int) -> None:
        """Note what the PMT that ends before this position says of the metadata stream."""
        if pid is None:
            if self._end is None:
                self._end = position
        elif self._packetizer is None or self._packetizer.pid != pid:
            self._packetizer = self._packetizers.setdefault(pid, Packetizer(pid))
            self._first, self._end = position, None
        elif self._end is not None:
            self._first, self._end, self._sent_s = position, None, None

    def units(self, edit: Edit) -> Iterator[Unit]:
        """What belongs in this batch. An S-frame follows the first packet of its picture."""
        self._pcrs = read_pcrs(edit.batch.packets, self.programme.pmt.pcr_pid)
        analysis, end = self.programme.analysis, edit.position + len(edit.batch)
        while analysis and analysis.results and analysis.results[0].position < end:
            pts, description, present, position = analysis.results[0]
            is_listed = self._packetizer and (self._end is None or position < self._end)
            is_owed = not is_listed and self.programme.is_on_at(end - 1)
            if is_owed and len(analysis.results) <= _MAX_UNLISTED_S_FRAMES:
                break  # no PMT has named the stream yet
            self._counts.dropped_s_frames += is_owed
            if is_listed:
                position = self._in_time(edit, position + 1, pts)
                yield from self._heartbeats(edit, position - 1)
                self._counts.s_frames += 1
                yield self._unit(
                    edit, position, self._annotator.annotate(description, present), pts
                )
            analysis.results.popleft()
        yield from self._heartbeats(edit, end)
        self._read_clock(edit, len(edit.batch))

    def _in_time(self, edit: Edit, position: int, pts: int) -> int:
        """Where a picture comes only just by its PTS, its S-frame must go a little before it."""
        self._read_clock(edit, max(0, position - edit.position))
        if self._clock is None or position <= edit.position:
            return position
        deadline_s = self._clock[1] + pts_step(self._clock[0], pts) / PTS_HZ - _MARGIN_S
        if deadline_s < edit.batch.times_s[position - 1 - edit.position] - HEARTBEAT_S:
            return position  # this PTS does not go by that clock
        return min(position, edit.position + edit.batch.row_after(deadline_s) - 1)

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
        """Take the last PCR before this row of the batch."""
        rows, ticks = self._pcrs
        if count := int(rows.searchsorted(end_row)):
            self._clock = int(ticks[count - 1]) // 300, float(edit.batch.times_s[rows[count - 1]])

    def _heartbeat_pts(self, time_s: float) -> int | None:
        """The present by the programme's clock, kept between the stamps of the items round it."""
        following = None if self._pts is None else self._pts + 1
        if self._clock is None:
            return following
        present = self._clock[0] + round((time_s - self._clock[1] + _HEARTBEAT_LEAD_S) * PTS_HZ)
        analysis = self.programme.analysis
        next_pts = analysis.next_pts if analysis else None
        if next_pts is not None and 0 <= pts_step(next_pts, present) < _MAX_VIDEO_LEAD_S * PTS_HZ:
            return next_pts - 1 if following is None else following  # that S-frame is late
        if following is not None and 0 < pts_step(present, following) < _MAX_VIDEO_LEAD_S * PTS_HZ:
            return following
        return present

    def _unit(self, edit: Edit, position: int, item: bytes, pts: int) -> Unit:
        assert self._packetizer is not None
        self._first = max(position, self._first, edit.position)
        row = self._first - edit.position
        self._sent_s, self._pts = float(edit.batch.times_s[min(row, len(edit.batch) - 1)]), pts
        return Unit(row, self._packetizer.pes(build_pes(METADATA_STREAM_ID, item, pts)))
