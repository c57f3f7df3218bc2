"""Deleting the oldest segments, to keep the history within its limits."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from stbfilter.history.added import ADDED_TAG
from stbfilter.history.folder import History
from stbfilter.history.segment import INDEX, SEGMENT_S, HistorySegment

LONGEST_SILENCE_S = 7 * 86400.0
"""A longer time with no history at all may be a jump of the clock, so it ages nothing."""


class Holdings(NamedTuple):
    """What is left."""

    size_bytes: int = 0
    since_utc: float | None = None


def keep_within(
    history: History, max_age_s: float, max_size_bytes: int, short_bytes: int, now: float | None
) -> Holdings:
    """Also give up `short_bytes`, which the disk lacks. `now` is None for a clock in doubt."""
    segments = sorted(_measured(history), key=lambda each: -each[0])
    max_size_bytes = min(max_size_bytes, sum(size for _, size, _ in segments) - short_bytes)
    total_bytes, age_s, later, kept = 0, 0.0, now, []
    for end, size_bytes, segment in segments:
        total_bytes += size_bytes
        if later is not None and end < later:
            age_s += later - end if later - end <= LONGEST_SILENCE_S else 0
            later = end
        if total_bytes > max_size_bytes or age_s > max_age_s:
            segment.delete()
        else:
            kept.append((segment.start_utc, size_bytes))
    return Holdings(sum(size for _, size in kept), min(kept)[0] if kept else None)


def _measured(history: History) -> Iterator[tuple[float, int, HistorySegment]]:
    """Each segment with the time from which it ages, and its size.

    An old recording ages from when it was added, or it would go at once.
    """
    for segment in history.all_segments():
        with suppress(FileNotFoundError):
            end = segment.start_utc + SEGMENT_S
            if segment.tag.startswith(ADDED_TAG):
                end = segment.path(INDEX).stat().st_mtime
            yield end, segment.size(), segment
