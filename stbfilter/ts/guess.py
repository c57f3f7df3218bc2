"""A programme map for a stream that has none, from the PES packets themselves."""

import re

import numpy as np

from stbfilter.ts.clock import read_pcrs
from stbfilter.ts.packet import NULL_PID, pids, unit_starts
from stbfilter.ts.pes import METADATA_STREAM_ID, VIDEO_STREAM_IDS, Pes, PesReader
from stbfilter.ts.psi import (
    AC3,
    ADTS,
    EAC3,
    H264,
    HEVC,
    KLV_REGISTRATION,
    LATM,
    MPEG2_VIDEO,
    MPEG_AUDIO,
    PRIVATE_PES,
    Pmt,
    Stream,
)

_MAX_STREAMS = 32
_FIRST_STREAM_PID = 0x20
# A sequence header, or a sequence parameter set (with a known profile, for H.264).
_VIDEO_SIGNS = {
    MPEG2_VIDEO: re.compile(b"\0\0\1\xb3"),
    HEVC: re.compile(b"\0\0\1\x42\x01"),
    H264: re.compile(b"\0\0\1[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]"),
}


def guess_pmt(packets: np.ndarray) -> Pmt | None:
    """Programme 1, made of all that can be recognised; None if that includes no video."""
    all_pids = pids(packets)
    started = np.unique(all_pids[unit_starts(packets) & (all_pids >= _FIRST_STREAM_PID)])
    streams = []
    for pid in started[:_MAX_STREAMS].tolist():
        reader = PesReader(pid)
        units = reader.feed(packets[all_pids == pid]) + reader.flush()
        if stream := next(filter(None, (_recognise(pid, unit) for unit in units)), None):
            streams.append(stream)
    clocked = all_pids[read_pcrs(packets)[0]]
    pmt = Pmt(1, int(clocked[0]) if len(clocked) else NULL_PID, tuple(streams))
    return pmt if pmt.video else None


def _recognise(pid: int, unit: Pes) -> Stream | None:
    head = unit.payload[:1024]
    if unit.stream_id in VIDEO_STREAM_IDS:
        kinds = (kind for kind, sign in _VIDEO_SIGNS.items() if sign.search(head))
        return next((Stream(kind, pid) for kind in kinds), None)
    if unit.stream_id == METADATA_STREAM_ID:
        return Stream(PRIVATE_PES, pid, KLV_REGISTRATION)
    sync = int.from_bytes(head[:2])
    if sync == 0x0B77 and len(head) > 5:
        return Stream(EAC3 if head[5] >> 3 > 10 else AC3, pid)
    if sync >> 5 == 0x7FF:
        return Stream(MPEG_AUDIO if sync & 6 else ADTS, pid)
    return Stream(LATM, pid) if sync >> 5 == 0x2B7 else None
