"""Which stretches of a programme to record, and their bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from math import inf
from typing import NamedTuple

from stbfilter.engine.airing import Airing
from stbfilter.engine.excerpt import Excerpt
from stbfilter.engine.programme import CodedPicture, Programme

SOUND_LAG_S = 1.0
"""Sound is sent up to this much after its picture, so a cut runs on for that long."""
LINGER_S = 3.0
"""A finished cut stays open while an event that overlaps it could still be confirmed."""
_SPLIT_PATIENCE_S = 30  # for a random-access picture


class Padding(NamedTuple):
    before_s: float
    after_s: float


@dataclass(frozen=True)
class CutPolicy:
    """Shared by all channels."""

    paddings: Mapping[str, Padding] = field(default_factory=dict)
    """By filter."""
    max_length_s: float = inf
    default: Padding | None = None
    """For other filters; None leaves their events unrecorded."""

    @cached_property
    def longest_before_s(self) -> float | None:
        """None if nothing is recorded."""
        paddings = filter(None, (self.default, *self.paddings.values()))
        return max((padding.before_s for padding in paddings), default=None)

    def padding_of(self, filter_name: str) -> Padding | None:
        return self.paddings.get(filter_name, self.default)


class Cut(NamedTuple):
    """One file's worth of recording."""

    key: int
    """Unique in its channel."""
    filter: str
    """Of the event that opened it."""
    start_s: float
    follows: int | None
    """The key of the cut that reached the length cap where this one starts."""


class Piece(NamedTuple):
    """The next bytes of a cut. A cut that has not been seen before starts a file."""

    cut: Cut
    data: bytes
    end_s: float
    last: bool


class Take:
    """One unbroken stretch to record, for one or more events. The cap splits it into cuts."""

    def __init__(self, cut: Cut, entry: CodedPicture, excerpt: Excerpt) -> None:
        self.start_s = self.until_s = self.written_s = entry.time_s
        self.position = entry.position
        self.cuts = [cut]
        self.excerpt = excerpt
        self.open_events: set[int] = set()
        self.split_s = inf
        """When its present cut was asked to end."""


class Cutter:
    def __init__(self, programme: Programme) -> None:
        self.service_name: str | None = None
        self.takes: list[Take] = []
        self._programme = programme
        self._keys = count(1)
        self._take_of: dict[int, Take] = {}

    def note(self, airing: Airing, padding: Padding | None) -> Take | None:
        """Start or extend the recording of an event."""
        take = self._take_of.get(airing.key)
        if take is None and padding:
            take = self._take_for(airing, padding)
        if take is None:
            return None
        end_s = airing.end_s + (padding.after_s if padding else 0)
        take.until_s = max(take.until_s, end_s + SOUND_LAG_S)
        if airing.final:
            take.open_events.discard(airing.key)
            self._take_of.pop(airing.key, None)
        else:
            take.open_events.add(airing.key)
            self._take_of[airing.key] = take
        return take

    def write(self, settled_s: float, max_length_s: float) -> list[Piece]:
        """The bytes that have become due. No event before `settled_s` is still to be found."""
        pieces = []
        for take in list(self.takes):
            is_over = not take.open_events and settled_s >= take.until_s + LINGER_S
            pieces += self._write(take, max_length_s, is_over)
            if is_over:
                self.takes.remove(take)
        return pieces

    def split(self, cut: Cut) -> None:
        for take in self.takes:
            if take.cuts[-1] == cut:
                take.split_s = min(take.split_s, take.written_s + 1e-3)

    def _take_for(self, airing: Airing, padding: Padding) -> Take | None:
        from_s = airing.start_s - padding.before_s
        entry = self._programme.entry_before(from_s)
        if entry is None:
            return None
        # Sharing may cost an event a little of its lead-in, but none of itself.
        latest_start_s = max(entry.time_s, min(from_s + LINGER_S, airing.start_s))
        for take in self.takes:
            if take.start_s <= latest_start_s and (take.open_events or from_s <= take.until_s):
                return take
        cut = Cut(next(self._keys), airing.filter, entry.time_s, None)
        self.takes.append(Take(cut, entry, Excerpt(self._programme.ring, self.service_name)))
        return self.takes[-1]

    def _write(self, take: Take, max_length_s: float, is_over: bool) -> list[Piece]:
        pictures = self._programme.pictures[self._programme.index_at(take.position) :]
        pieces, first, last = [], 0, 0
        for last, picture in enumerate(pictures):
            if picture.time_s > take.until_s:
                break
            cut = take.cuts[-1]
            over_s = picture.time_s - min(cut.start_s + max_length_s, take.split_s)
            is_splittable = picture.random_access or over_s > _SPLIT_PATIENCE_S
            if over_s >= 0 and is_splittable and picture.time_s < take.until_s - SOUND_LAG_S:
                if last + 1 == len(pictures):
                    break  # the next cut would open empty
                pieces.append(self._piece(take, pictures[first : last + 1], True))
                take.split_s = inf
                take.cuts.append(Cut(next(self._keys), cut.filter, picture.time_s, cut.key))
                take.excerpt, first = Excerpt(self._programme.ring, self.service_name), last
        if last > first or is_over:
            pieces.append(self._piece(take, pictures[first : last + 1], is_over))
        return pieces

    def _piece(self, take: Take, pictures: list[CodedPicture], last: bool) -> Piece:
        data = take.excerpt.write(pictures)
        if len(pictures) > 1:
            take.position = pictures[-1].position
            take.written_s = max(take.written_s, *(picture.time_s for picture in pictures[:-1]))
        if last:
            data += take.excerpt.finish(take.position)
        return Piece(take.cuts[-1], data, take.written_s, last)
