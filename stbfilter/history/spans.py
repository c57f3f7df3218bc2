"""Which time the history really holds."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from stbfilter.engine.watched import GAP_S
from stbfilter.history.folder import History
from stbfilter.metadata.sframe import PRESENT

Span = tuple[float, float]
"""A start and an end, in UTC."""
Need = Literal["picture", "sound"] | None
"""What a filter cannot match without. None for a clip, which needs whatever a channel has."""

_PICTURE, _SOUND = PRESENT["layout"], PRESENT["sound"]
_BITS = {"picture": _PICTURE, "sound": _SOUND}


def merged(spans: Iterable[Span], gap_s: float = 0.0) -> list[Span]:
    """In order, with those that are at most `gap_s` apart made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1] + gap_s:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def clipped(spans: Iterable[Span], within: Span) -> list[Span]:
    parts = ((max(start, within[0]), min(end, within[1])) for start, end in spans)
    return [(start, end) for start, end in parts if start < end]


def held(
    history: History, channel: str, within: Span, need: Need = None, verify: bool = False
) -> list[Span]:
    """When the history has that of a channel. To `verify` is to read every byte for damage."""
    (since, until), spans = within, []
    for segment in history.segments(channel, since - GAP_S, until + GAP_S):
        records = segment.records()
        first, last = segment.spans(records)
        records = records[(last >= since - GAP_S) & (first <= until + GAP_S)]
        records = records[segment.is_undamaged(records)] if verify else records
        has_pictures = records["some"] & _PICTURE != 0
        bits = _BITS[need] if need else np.where(has_pictures, _PICTURE, _SOUND)
        is_whole, has_some = records["all"] & bits != 0, records["some"] & bits != 0
        spans += _runs(*segment.spans(records[is_whole]))
        for frames in segment.unpacked(records[has_some & ~is_whole]):
            spans += [] if frames is None else _with(frames, need)
    return clipped(merged(spans, GAP_S), within)


def _with(frames: np.ndarray, need: Need) -> list[Span]:
    """A lone picture, as a skimmed channel has them, is too little to match."""
    present = frames["present"]
    has = (
        present & (_BITS[need] if need else _PICTURE if (present & _PICTURE).any() else _SOUND) != 0
    )
    is_pair = has[:-1] & has[1:] & (np.diff(frames["time_s"]) <= GAP_S)
    return _runs(frames["time_s"][:-1][is_pair], frames["time_s"][1:][is_pair])


def _runs(starts: np.ndarray, ends: np.ndarray) -> list[Span]:
    """As `merged` with GAP_S, for many spans that are in order."""
    if not len(starts):
        return []
    is_break = starts[1:] - ends[:-1] > GAP_S
    firsts, lasts = starts[np.append(True, is_break)], ends[np.append(is_break, True)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
