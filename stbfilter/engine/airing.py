"""What the matcher reports."""

from dataclasses import dataclass
from typing import NamedTuple


class Difference(NamedTuple):
    """Where a close look found that an airing is not its example."""

    airing_s: float
    """From the start of the airing."""
    example_s: float
    """From the start of the example's file."""
    left: float
    """This and the rest are shares of the example's picture."""
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class Airing:
    """One showing of one example, as far as it is known. Times are on the channel's timeline.

    An airing is reported when it is confirmed, about once a second while it lasts, and once
    more, as `final`, when it is over. Any field but `key` may change on the way, even `filter`.
    """

    key: int
    """The same in every report of one airing, and unique in its matcher."""
    filter: str
    start_s: float
    end_s: float
    score: float
    """From 0, the weakest match that passes, to 1, an exact one."""
    final: bool
    clip_start_s: float | None = None
    """This and the next three are None for a picture filter."""
    clip_end_s: float | None = None
    coverage: float | None = None
    """The share of the clip that aired."""
    whole: bool | None = None
    best_s: float | None = None
    """When the picture that matched best was shown."""
    differs: tuple[str, ...] = ()
    """Holds "picture", "sound" or both, where what aired is not the example."""
    resembles: tuple[str, ...] = ()
    """Other filters that fit the same stretch of air, but less well."""
    checked: bool | None = None
    """Whether it had a close look. None if it needs none."""
    difference: Difference | None = None
    unsettled: bool = False
    """Other versions fit as well, and the close look that would have chosen was not had."""
