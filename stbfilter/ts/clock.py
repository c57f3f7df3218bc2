"""The PCR and PTS clocks, and a timeline that runs on when they wrap or jump."""

from collections import deque
from math import inf
from typing import NamedTuple

import numpy as np

from stbfilter.ts.packet import PCR_FLAG, pids

PTS_HZ = 90_000
PCR_HZ = 300 * PTS_HZ
PTS_WRAP = 1 << 33
PCR_WRAP = 300 * PTS_WRAP
_HALF_WRAP = PTS_WRAP // 2

_MAX_STEP = 10 * PTS_HZ
"""A longer step forward is a jump. A shorter one is taken for lost or absent pictures."""
_MAX_BACK_STEP = PTS_HZ // 2  # pictures out of order, in a stream without DTS
_MAX_LAG_S, _MAX_LEAD_S = 30, 1
_HOLE_S = 1.0  # between two pictures
_REMEMBERED_HOLES = 64
_CLOCK_SLACK_S = 2  # by which stamps may outrun the wall clock over an outage


def pts_step(earlier: int, later: int) -> int:
    """The shortest signed distance between two stamps."""
    step = later - earlier
    return step if abs(step) < _HALF_WRAP else (step + _HALF_WRAP) % PTS_WRAP - _HALF_WRAP


def is_continuous(earlier: int, later: int) -> bool:
    """Whether, going by these two stamps alone, the clock ran on from one to the other."""
    return -_MAX_BACK_STEP <= pts_step(earlier, later) <= _MAX_STEP


def pcr_step(earlier: int, later: int) -> int:
    return (later - earlier + PCR_WRAP // 2) % PCR_WRAP - PCR_WRAP // 2


def read_pcrs(packets: np.ndarray, pid: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The rows that carry a PCR, and its values in ticks of 27 MHz."""
    rows = np.flatnonzero(packets[:, 3] & 0x20)
    heads = packets[rows, :12].astype(np.int64)
    good = (heads[:, 4] >= 7) & (heads[:, 5] & PCR_FLAG != 0) & (heads[:, 1] < 0x80)
    if pid is not None:
        good &= pids(heads) == pid
    field = heads[good, 6:] @ (1 << np.arange(40, -1, -8))
    return rows[good], (field >> 15) * 300 + (field & 0x1FF)


def build_pcr(ticks: int) -> bytes:
    """An adaptation field, from its flags on, that holds only a PCR."""
    base, extension = divmod(ticks % PCR_WRAP, 300)
    return bytes([PCR_FLAG]) + (base << 15 | 0x7E00 | extension).to_bytes(6)


class _Point(NamedTuple):
    """All that a timeline knows at one picture."""

    dts: int
    ticks: int
    latest_s: float
    jumps: int
    breaks: int


class Timeline:
    """Seconds from a programme's first picture: the one rule for streams, files and recordings.

    A step of the stamps is time that passed, if it is continuous or another clock bears it out.
    Any other is a jump, which takes one picture's time, or as long as the stream was absent.
    """

    def __init__(self) -> None:
        self.jumps = 0
        self.breaks = 0
        """Steps that a reader of the stamps alone, such as a player, would time differently."""
        self.latest_s = 0.0
        """The greatest time given to a picture."""
        self.holes: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_HOLES)
        """The start and length of the latest, for the caller to take."""
        self.started = False
        self._lost_s = 0.0
        self._dts = 0
        self._ticks = 0  # where self._dts lies on the timeline
        self._period = PTS_HZ // 25
        self._before_jump: _Point | None = None
        self._before_leap: _Point | None = None
        self._placed_s = -inf

    @property
    def end_s(self) -> float:
        """When the latest picture gives way to the next."""
        return self.latest_s + self._period / PTS_HZ

    @property
    def steady_s(self) -> float:
        """`latest_s`, but for a leap that the next picture has yet to confirm."""
        return self._before_leap.latest_s if self._before_leap else self.latest_s

    @property
    def played_s(self) -> float:
        """How much has come: the timeline, less its holes."""
        return self.steady_s - self._lost_s

    def advance(
        self,
        pts: int,
        dts: int,
        flagged: bool = False,
        clock_run: int = 0,
        due_s: float = -inf,
        absent_s: float = 0.0,
    ) -> float:
        """The time of the next picture in decoding order.

        `flagged` tells of a discontinuity_indicator since the last picture, and `clock_run` for
        how many ticks the PCR has run smoothly. A live stream adds `due_s`, where the timeline
        would be by the wall clock, and `absent_s`, the length of an outage that has just ended.
        """
        if self._before_leap:
            self._judge_leap(self._before_leap, dts)
        step, delay = pts_step(self._dts, dts), pts_step(dts, pts)
        if abs(delay) > _MAX_STEP:
            delay = 0
        if not self.started:
            self.started, self._ticks = True, -delay
        elif 0 <= step <= _MAX_BACK_STEP:
            self._ticks += step
            self._period = step or self._period
        else:
            before = _Point(self._dts, self._ticks, self.latest_s, self.jumps, self.breaks)
            self._before_leap = before if abs(step) > _MAX_BACK_STEP else None
            overdue = (due_s + _CLOCK_SLACK_S - self.latest_s) * PTS_HZ
            least, most = -_MAX_BACK_STEP, max(_MAX_STEP + clock_run, overdue)
            if flagged:
                least, most = 0, _MAX_BACK_STEP + clock_run
            if least <= step <= most:
                self._ticks += step
                self.breaks += step > _MAX_STEP
            else:
                self.jumps += 1
                self.breaks += absent_s > 0 or _MAX_BACK_STEP < step <= _MAX_STEP
                self._before_jump = before
                gap = round(absent_s * PTS_HZ) or self._period
                self._ticks = round(self.latest_s * PTS_HZ) + gap - delay
        self._dts = dts
        time_s = (self._ticks + delay) / PTS_HZ
        if time_s > self.latest_s:
            self.latest_s = time_s
        return time_s

    def place(self, pts: int) -> float | None:
        """The time of a stamp that accompanies the pictures, perhaps from before the last jump.

        Stamps must come in rising order. None if no recent picture is near it.
        """
        time_s = (self._ticks + pts_step(self._dts, pts)) / PTS_HZ
        fits = self.started and -_MAX_LAG_S <= time_s - self.latest_s <= _MAX_LEAD_S
        if self._before_jump:
            dts, ticks, end_s, _, _ = self._before_jump
            earlier_s = (ticks + pts_step(dts, pts)) / PTS_HZ
            fits = fits and time_s > end_s
            # Where both sides of the jump have this stamp, the earlier must continue a series.
            is_next = not fits or earlier_s - self._placed_s <= _MAX_LEAD_S
            if is_next and max(self._placed_s, self.latest_s - _MAX_LAG_S) < earlier_s <= end_s:
                time_s, fits = earlier_s, True
            elif fits:
                self._before_jump = None
        if not fits:
            return None
        self._placed_s = time_s
        return time_s

    def _judge_leap(self, before: _Point, dts: int) -> None:
        """If the stamps go on from before the last one, that one was damaged."""
        self._before_leap = None
        if 0 < pts_step(before.dts, dts) <= _MAX_BACK_STEP:
            self._dts, self._ticks, self.latest_s, self.jumps, self.breaks = before
            self._before_jump = None
        elif (length_s := self.latest_s - before.latest_s) > _HOLE_S:
            self.holes.append((before.latest_s, length_s))
            self._lost_s += length_s - _HOLE_S
