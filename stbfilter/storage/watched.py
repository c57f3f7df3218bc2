"""Whether a filter watched a channel: the channel's own gaps, joined with the filter's."""

import sqlite3
from collections.abc import Collection
from functools import cached_property

from stbfilter.storage.afterwards import SearchedTime
from stbfilter.storage.coverage import NOT_SET_UP, downtime, lacking, unwatched
from stbfilter.storage.filter_use import NOT_IN_USE, FilterSpan, filter_spans
from stbfilter.storage.gaps import Gap, in_both, in_either, uncovered

OTHER_CHANNELS = "filter not set for this channel"

_Spans = tuple[FilterSpan, ...]


class PeriodGaps:
    """The gaps of one period, for any channel and filter. Each part is read once."""

    def __init__(
        self,
        db: sqlite3.Connection,
        channels: Collection[str],
        since: float,
        until: float,
        now: float,
    ) -> None:
        self._db, self._since, self._until, self._now = db, since, min(until, now), now
        self._channels = unwatched(db, channels, since, until, now)
        self._filters: dict[str, _Spans] = {}
        self._lacking = lacking(db, since, self._until)
        self._searched = SearchedTime(db, since, self._until)
        self._everywhere: dict[_Spans, list[Gap]] = {}  # most filters have the same spans

    def gaps(self, channel: str, filter: str | None = None) -> list[Gap]:
        """The time in which the channel was not watched, or not for this filter."""
        if not filter:
            return self._channels[channel]
        return self._searched.taken_from(self._gaps(channel, self._spans(filter)), filter, channel)

    def gaps_of_any(self, channel: str, filters: Collection[str]) -> list[Gap]:
        """The time that any of the filters lost, of those that were meant for the channel then."""
        period = [Gap(self._since, self._until, "")]
        kinds = {  # most filters are alike in this
            (self._spans(name), tuple(self._searched.taken_from(period, name, channel))): name
            for name in filters
        }
        meant = [
            name
            for (spans, unsearched), name in kinds.items()
            if list(unsearched) != period
            or any(channel in (span.scope.channels or [channel]) for span in spans)
        ]
        gaps: list[Gap] = []
        for name in meant or kinds.values():
            gaps = in_either(gaps, self.gaps(channel, name))
        return gaps

    def gaps_everywhere(self, filter: str) -> list[Gap]:
        """The time in which the filter watched none of the channels."""
        spans = self._spans(filter)
        if (gaps := self._everywhere.get(spans)) is None:
            gaps = [gap for span in spans for gap in self._on_no_channel(span)]
            gaps = self._everywhere[spans] = in_either(
                in_either(self._away, self._own(spans)), gaps
            )
        return self._searched.taken_from(gaps, filter)

    @cached_property
    def _away(self) -> list[Gap]:
        return downtime(self._db, self._since, self._until, self._now)

    def _on_no_channel(self, span: FilterSpan) -> list[Gap]:
        gaps = [Gap(span.start, span.end, NOT_SET_UP)]
        for channel in span.scope.channels or self._channels:
            if gaps and channel in self._channels:
                gaps = in_both(gaps, self._gaps(channel, (span,)), weak_cause=NOT_SET_UP)
        return gaps

    def _gaps(self, channel: str, spans: _Spans) -> list[Gap]:
        gaps = self._own(spans, channel)
        for start, end, scope in spans:
            if scope.needs and (missing := self._lacking.get((channel, scope.needs))):
                gaps = in_either(gaps, in_both(missing, [Gap(start, end, "")]))
        return in_either(self._channels[channel], gaps) if gaps else self._channels[channel]

    def _own(self, spans: _Spans, channel: str | None = None) -> list[Gap]:
        """The gaps that come from the filter's settings and example."""
        causes = (
            (start, end, OTHER_CHANNELS if channel and only and channel not in only else cause)
            for start, end, (cause, only, _) in spans
        )
        return list(uncovered(causes, self._since, self._until, NOT_IN_USE))

    def _spans(self, filter: str) -> _Spans:
        if filter not in self._filters:
            self._filters[filter] = tuple(filter_spans(self._db, filter, self._since, self._until))
        return self._filters[filter]
