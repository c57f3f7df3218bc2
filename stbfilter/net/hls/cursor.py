"""Our place in a playlist that slides on, skips, goes stale and starts again."""

from collections import deque
from itertools import accumulate

from stbfilter.net.hls.playlists import MediaPlaylist, Segment

MAX_CATCH_UP_S = 120
_STALE_SEGMENTS = 2
"""A cache may lag by this many. A playlist that is further back has started again."""
_SAME_TIME_S = 0.5


class SegmentCursor:
    """Says which segments are due, each once and in order. It does no I/O."""

    def __init__(self, first_segments: int, takes_ended: bool) -> None:
        self.due: deque[Segment] = deque()
        """The first is `discontinuous` if it does not continue the one before."""
        self.missed = 0
        self._first_segments, self._takes_ended = first_segments, takes_ended
        self._last: Segment | None = None
        self._last_s = 0.0
        self._has_hole = self._was_away = self._has_looked = False

    def see(self, playlist: MediaPlaylist, now_s: float) -> None:
        """Take the playlist as it is now. Addresses of what was due may have been signed anew."""
        segments, last = playlist.segments, self._last
        if not segments:
            return
        if last is None:
            fresh = self._opening(playlist)
        elif self._has_restarted(last, segments):
            fresh = _newest(segments, now_s - self._last_s + 2 * playlist.target_s)
            fresh = [one for one in fresh if not _aired_before(one, last)]
            if fresh:
                self._last, self._has_hole = None, True
        else:
            fresh = [one for one in segments if one.sequence > last.sequence]
            fresh = _newest(fresh, MAX_CATCH_UP_S)
        self.due, self._was_away, self._has_looked = deque(fresh), playlist.ended, True
        self._mark_hole()

    def note_absence(self) -> None:
        """The playlist could not be had, so its server may be starting again."""
        self._was_away = True

    def advance(self, now_s: float, taken: bool) -> None:
        segment = self.due.popleft()
        self.missed += not taken
        if self._last:
            self.missed += segment.sequence - self._last.sequence - 1
        self._last, self._last_s, self._has_hole = segment, now_s, not taken
        self._mark_hole()

    def _mark_hole(self) -> None:
        if self.due:
            follows = not self._last or self.due[0].sequence == self._last.sequence + 1
            if self._has_hole or not follows:
                self.due[0] = self.due[0]._replace(discontinuous=True)

    def _opening(self, playlist: MediaPlaylist) -> list[Segment]:
        """Little of the past is taken, or each start of the receiver would count it again."""
        segments = playlist.segments
        if self.due:
            return [one for one in segments if one.sequence >= self.due[0].sequence] or segments
        if playlist.ended:
            return segments if self._takes_ended else []
        if self._has_looked:  # It had ended, and this is a new start.
            return _newest(segments, MAX_CATCH_UP_S)
        return segments[-self._first_segments :]

    def _has_restarted(self, last: Segment, segments: list[Segment]) -> bool:
        behind = last.sequence - segments[-1].sequence
        if behind > 0:
            is_later = (segments[-1].utc_s or 0) > (last.utc_s or 0)
            return is_later or self._was_away or behind > _STALE_SEGMENTS
        if last.sequence < segments[0].sequence:
            return False
        same = segments[last.sequence - segments[0].sequence]
        return self._was_away and not _aired_before(same, last) and _looks(same) != _looks(last)


def _newest(segments: list[Segment], most_s: float) -> list[Segment]:
    ages_s = accumulate((one.duration_s for one in reversed(segments[1:])), initial=0.0)
    return segments[-sum(age_s < most_s for age_s in ages_s) :]


def _aired_before(segment: Segment, last: Segment) -> bool:
    if segment.utc_s is None or last.utc_s is None:
        return False
    return -MAX_CATCH_UP_S < segment.utc_s - last.utc_s < min(_SAME_TIME_S, last.duration_s / 2)


def _looks(segment: Segment) -> tuple[object, ...]:
    """What stays the same when an address is signed anew."""
    name = segment.media.uri.partition("?")[0].rpartition("/")[2]
    return name, segment.duration_s, segment.utc_s
