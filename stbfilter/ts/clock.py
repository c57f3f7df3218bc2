"""The PCR and PTS clocks, and a timeline that runs on when they wrap or jump."""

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
_OUTAGE_S = 1


def pts_step(earlier: int, later: int) -> int:
    """The shortest signed distance between two stamps."""
    step = later - earlier
    return step if abs(step) < _HALF_WRAP else (step + _HALF_WRAP) % PTS_WRAP - _HALF_WRAP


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


class Timeline:
    """Seconds from a programme's first picture."""

    def __init__(self) -> None:
        self.jumps = 0
        self.latest_s = 0.0
        """The greatest time given to a picture."""
        self.started = False
        self._dts = 0
        self._ticks = 0  # where self._dts lies on the timeline
        self._period = PTS_HZ // 25
        self._arrival_s = 0.0
        self._before_jump: tuple[int, int, float] | None = None
        self._before_leap: tuple[int, int, float] | None = None
        self._placed_s = -float("inf")

    def advance(
        self, pts: int, dts: int, arrival_s: float = 0.0, flagged: bool = False, clock_run: int = 0
    ) -> float:
        """The time of the next picture in decoding order.

        `flagged` tells of a discontinuity_indicator since the last picture, and `clock_run` for
        how many ticks the PCR has run smoothly. A jump takes one picture's time, or as long as
        the arrivals paused.
        """
        if self._before_leap:
            self._undo_leap(dts)
        step, delay = pts_step(self._dts, dts), pts_step(dts, pts)
        if abs(step) > _MAX_BACK_STEP and self.started:
            self._before_leap = self._dts, self._ticks, self.latest_s
        if abs(delay) > _MAX_STEP:
            delay = 0
        least, most = (0, _MAX_BACK_STEP) if flagged else (-_MAX_BACK_STEP, _MAX_STEP)
        if not self.started:
            self.started, self._ticks = True, -delay
        elif least <= step <= most + clock_run:
            self._ticks += step
            if 0 < step <= PTS_HZ // 5:
                self._period = step
        else:
            self._jump(delay, arrival_s - self._arrival_s)
        self._dts, self._arrival_s = dts, arrival_s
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
            dts, ticks, end_s = self._before_jump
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

    def _undo_leap(self, dts: int) -> None:
        """If the stamps go on from before the last one, that one was damaged."""
        before, self._before_leap = self._before_leap, None
        if before and 0 < pts_step(before[0], dts) <= _MAX_BACK_STEP:
            self._dts, self._ticks, self.latest_s = before
            self._before_jump = None

    def _jump(self, delay: int, pause_s: float) -> None:
        self.jumps += 1
        self._before_jump = self._dts, self._ticks, self.latest_s
        gap = round(pause_s * PTS_HZ) if pause_s > _OUTAGE_S else self._period
        self._ticks = round(self.latest_s * PTS_HZ) + gap - delay
