"""What one filter makes of a stretch of air, before it has been weighed against the others."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import ClipFilter

SHARED_S = 1.0
"""Neighbours in a break can seem to overlap by this much, as their sound may be out of step."""


class Pair(NamedTuple):
    """A moment of the air, and the moment of an example that it matched."""

    time_s: float
    clip_s: float

    @property
    def offset_s(self) -> float:
        return self.clip_s - self.time_s


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Airing):
    """An airing according to one alignment, of pictures or of sound."""

    definition: ClipFilter
    by_sound: bool
    confirmed: bool
    """It is enough for an event. Other claims only back those that are."""
    first: Pair
    last: Pair
    known_s: float
    """When it became known."""

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def overlap_s(self, other: Airing) -> float:
        return max(min(self.end_s, other.end_s) - max(self.start_s, other.start_s), 0.0)

    def meets(self, other: Airing) -> bool:
        """Whether the two are about the same stretch of air."""
        shorter_s = min(self.length_s, other.end_s - other.start_s)
        return self.overlap_s(other) > min(SHARED_S, shorter_s / 2)

    def as_airing(self, **changes: object) -> Airing:
        return Airing(**{name: getattr(self, name) for name in _AIRING} | changes)  # type: ignore[arg-type]


_AIRING = [field.name for field in fields(Airing)]


class Extent(NamedTuple):
    """What an alignment amounts to, in the terms of `Airing`."""

    start_s: float
    end_s: float
    clip_start_s: float
    clip_end_s: float
    coverage: float
    whole: bool
