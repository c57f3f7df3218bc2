"""What the matcher reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Sighting:
    """The present state of one event. Times are on the channel's timeline.

    An event is reported when it is confirmed, about once a second while it lasts, and once
    more, as `final`, when it is over. Any field but `key` and `filter` may change on the way.
    """

    key: int
    """The same in every report of one event, and unique in its matcher."""
    filter: str
    start_s: float
    end_s: float
    score: float
    """From 0, the weakest match that passes, to 1, an exact one."""
    final: bool
    clip_start_s: float | None = None
    """This and the following fields are None for a picture filter."""
    clip_end_s: float | None = None
    coverage: float | None = None
    """The share of the clip that aired."""
    whole: bool | None = None
