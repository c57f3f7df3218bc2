"""Where the pictures of one programme start, found without gathering or decoding them."""

import numpy as np

from stbfilter.jit import borrowing_kernel, inlined
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.keyframes import KNOWN_TYPES, RANDOM_ACCESS, UNDECIDED, classify
from stbfilter.ts.packet import (
    DISCONTINUITY_FLAG,
    PACKET_BYTES,
    PCR_FLAG,
    PID_COUNT,
    RANDOM_ACCESS_FLAG,
    adaptation_flags,
    copy_bytes,
    payload_start,
    pid_at,
    starts_unit,
)
from stbfilter.ts.pes import NO_STAMP, parse_header
from stbfilter.ts.psi import Pmt

_CAPACITY = 256
_HEAD_BYTES = 4096  # of a PES packet; the first slice is sought no further
_VIDEO, _CLOCK, _TAPPED = 1, 2, 4

_MARK = np.dtype(
    [
        ("position", np.int64),
        ("pts", np.int64),
        ("dts", np.int64),
        ("arrival_s", np.float64),
        ("clock_run", np.int64),
        ("flagged", np.bool_),
        ("random_access", np.bool_),
    ],
    align=True,
)
Mark = tuple[int, int, int, float, int, bool, bool]
"""Position, PTS, DTS and arrival of a picture; for how many ticks the PCR has run since the one
before; whether a discontinuity was flagged since; whether a decoder can start at it."""

_FIELDS = ("stream_type", "marked", "tapped", "head_bytes", "pcr", "clock_run", "flagged")
_STATE = np.dtype([(name, np.int64) for name in _FIELDS] + [("head", np.uint8, _HEAD_BYTES)])


class PictureFinder:
    """Marks each picture, and sets aside the packets that may be metadata, until `take`.

    On radio, `lead_pid` is that of the sound, and its PES packets stand for pictures.
    """

    def __init__(self, pmt: Pmt, lead_pid: int | None) -> None:
        self._roles = np.zeros(PID_COUNT, np.uint8)
        self._state = np.zeros(1, _STATE)
        self._marks = np.zeros(_CAPACITY + 1, _MARK)
        self._tap = np.empty((_CAPACITY, PACKET_BYTES), np.uint8)
        self._tap_positions = np.empty(_CAPACITY, np.int64)
        self._roles[[stream.pid for stream in pmt.streams if stream.may_be_klv]] = _TAPPED
        if lead_pid is not None:
            self._roles[lead_pid] = _VIDEO
        if pmt.video:
            self._state["stream_type"] = pmt.video.stream_type
        self._roles[pmt.pcr_pid] |= _CLOCK

    def feed(self, packets: np.ndarray, position: int, arrival_s: float) -> int:
        """Read packets, the first of which is at `position`. Returns how many: fewer than all
        means that `take` must be called first."""
        found = self._marks, self._tap, self._tap_positions
        return _find(packets, position, arrival_s, self._roles, self._state, *found)

    def take(self) -> tuple[list[Mark], np.ndarray, list[int]]:
        """The marks, and the packets set aside (valid until the next `feed`) with positions."""
        state = self._state[0]
        marked, tapped = state.item()[1:3]
        marks = self._marks[:marked].tolist()
        self._marks[0] = self._marks[marked]  # the picture whose headers are being read
        state["marked"] = state["tapped"] = 0
        return marks, self._tap[:tapped], self._tap_positions[:tapped].tolist()


@inlined
def _follow_clock(packets: np.ndarray, row: int, state: np.record) -> None:
    """Note a packet's discontinuity flag in `state`, and how far its PCR has run smoothly."""
    flags = adaptation_flags(packets, row)
    if flags & DISCONTINUITY_FLAG:
        state.flagged = 1
    if flags & PCR_FLAG and packets[row, 4] >= 7:
        base = 0
        for i in range(6, 11):
            base = base << 8 | packets[row, i] & 0xFF
        step = ((base >> 7) - state.pcr) % PTS_WRAP
        state.clock_run += step if step < PTS_HZ else 0
        state.pcr = base >> 7


@inlined
def _judge(state: np.record, mark: np.record, is_whole: bool) -> None:
    """Finish the mark in hand, if enough of the picture has come to tell what it is."""
    head = state.head[: state.head_bytes]
    start, pts, dts = parse_header(head)
    kind = UNDECIDED
    if start > 0 and state.stream_type in KNOWN_TYPES:
        kind = classify(head[start:], state.stream_type)
        if kind == UNDECIDED and not is_whole:
            return
    elif start == 0 and not is_whole:
        return
    state.head_bytes = 0
    if pts == NO_STAMP:
        return
    if kind != UNDECIDED:  # otherwise the multiplexer's random_access_indicator stands
        mark.random_access = kind == RANDOM_ACCESS
    mark.pts, mark.dts = pts, dts
    mark.clock_run, mark.flagged = state.clock_run, state.flagged != 0
    state.clock_run = state.flagged = 0
    state.marked += 1


@borrowing_kernel
def _find(
    packets: np.ndarray,
    position: int,
    arrival_s: float,
    roles: np.ndarray,
    states: np.ndarray,
    marks: np.ndarray,
    tap: np.ndarray,
    tap_positions: np.ndarray,
) -> int:
    """Read (n, 188) packets, by the `roles` of their PIDs, until `marks` or `tap` is full.

    Adds to `marks`, `tap` and `tap_positions`, counting in `states[0]`. Returns the rows read.
    """
    state = states[0]
    for row in range(len(packets)):
        role, is_start = roles[pid_at(packets, row)], starts_unit(packets, row)
        if not (
            packets[row, 1] & 0x40 | packets[row, 3] & 0x20 | role & _TAPPED | state.head_bytes
        ):
            continue  # as nearly all packets do, so one branch decides it
        if role & _CLOCK and packets[row, 3] & 0x20:
            _follow_clock(packets, row, state)
        if not (role & _TAPPED or (role & _VIDEO and (is_start or state.head_bytes))):
            continue
        if state.marked >= _CAPACITY - 1 or state.tapped == _CAPACITY:
            return row
        if role & _TAPPED:
            copy_bytes(packets[row], tap[state.tapped])
            tap_positions[state.tapped] = position + row
            state.tapped += 1
            continue
        if is_start:
            if state.head_bytes:
                _judge(state, marks[state.marked], True)
            mark = marks[state.marked]
            mark.position, mark.arrival_s = position + row, arrival_s
            mark.random_access = adaptation_flags(packets, row) & RANDOM_ACCESS_FLAG != 0
        payload = packets[row, payload_start(packets, row) :]
        copy_bytes(payload, state.head[state.head_bytes :])
        state.head_bytes = min(state.head_bytes + len(payload), _HEAD_BYTES)
        _judge(state, marks[state.marked], state.head_bytes == _HEAD_BYTES)
    return len(packets)
