"""What the engine asks of a close look, and the answer. Decoding is for others to do."""

from typing import NamedTuple

from stbfilter.engine.airing import Difference
from stbfilter.engine.claims import Pair

MAX_LOOK_S = 60.0
"""Of a longer airing, only the end is looked at."""
MAX_SUBJECTS = 24


class Subject(NamedTuple):
    """An example that may have aired."""

    file: str
    pairs: tuple[Pair, ...] = ()
    """Moments of the air and of the file that match, in order. A still has none."""
    by_sound: bool = False
    """Only the sound matched, so the picture may be anywhere on the screen, and out of step."""


class Look(NamedTuple):
    """A request to compare a stretch of a channel's pictures with examples."""

    key: int
    start_s: float
    end_s: float
    subjects: tuple[Subject, ...]
    """The likeliest first."""


class Verdict(NamedTuple):
    """What a close look found."""

    best: int = 0
    """Which subject the air is most like."""
    difference: Difference | None = None
    """Where the air is not even that subject. Its `airing_s` is still a time on the timeline."""
