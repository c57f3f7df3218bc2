"""What is to be recorded, and the form in which it leaves the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Literal, NamedTuple

SOUND_LAG_S = 1.0
"""Sound is sent up to this much after its picture, so an excerpt runs on for that long."""

Hold = Literal["coverage", "cooldown"]
"""Why an airing does not count: too little of its clip has aired, or it came too soon."""


class Rule(NamedTuple):
    """Which of a filter's airings count, and what follows them."""

    min_coverage: float = 0.0
    cooldown_s: float = 0.0
    until: str | None = None
    """The filter whose next airing ends the recording."""
    is_titles: bool = False
    """It opens a programme, so a file that it shares is named after it."""


class Padding(NamedTuple):
    """How much to record round an airing."""

    before_s: float
    after_s: float


@dataclass(frozen=True)
class CutPolicy:
    """What is recorded, and for how long. Shared by all channels."""

    paddings: Mapping[str, Padding] = field(default_factory=dict)
    """By filter."""
    max_length_s: float = inf
    default: Padding | None = None
    """For other filters; None leaves their events unrecorded."""
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """By filter. Every airing of any other counts."""
    counted_utc: dict[str, float | None] = field(default_factory=dict)
    """By filter, when an airing last counted. Channels write it, and policies hand it on."""

    @cached_property
    def longest_before_s(self) -> float | None:
        """None if nothing is recorded."""
        paddings = filter(None, (self.default, *self.paddings.values()))
        return max((padding.before_s for padding in paddings), default=None)

    def padding_of(self, filter_name: str) -> Padding | None:
        return self.paddings.get(filter_name, self.default)

    def rule_of(self, filter_name: str) -> Rule:
        return self.rules.get(filter_name, Rule())


class Cut(NamedTuple):
    """One file's worth of recording."""

    key: int
    """Unique in its channel."""
    filter: str
    """That it was named after when it was opened."""
    start_s: float
    follows: int | None
    """The key of the cut that this one continues."""
    opener: int | None = None
    """The key of the airing that opened it; None for a recording that was resumed."""


class Piece(NamedTuple):
    """The next bytes of a cut. A cut that has not been seen before starts a file."""

    cut: Cut
    data: bytes
    end_s: float
    last: bool
    until_s: float
    """How far recording is to go, as things stand."""
    until_filter: str
    """The one that needs it to go that far."""
    filter: str
    """That the file is now named after."""
