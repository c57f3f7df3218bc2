"""Which stretches of a programme to record, and their bytes."""

from itertools import count
from math import inf

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import SOUND_LAG_S, Cut, CutPolicy, Padding, Piece
from stbfilter.engine.excerpt import Excerpt
from stbfilter.engine.programme import CodedPicture, Programme

LINGER_S = 3.0
"""A finished cut stays open while an event that overlaps it could still be confirmed."""
_SPLIT_PATIENCE_S = 30  # for a random-access picture
_EDGE_S = 0.5  # of an airing, which may lie before the file that has the rest


class _Stretch:
    """What is recorded without pause, for one or more airings.

    It is split into cuts at the length cap, and wherever one file could not be played through.
    """

    def __init__(self, filter_name: str, opener: int | None, entry: CodedPicture) -> None:
        self.filter, self.opener = filter_name, opener
        self.start_s = self.written_s = entry.time_s
        self.position = entry.position
        self.cuts: list[Cut] = []
        self.ends_s: list[float] = []
        """Of the cuts that are closed."""
        self.entry = entry
        """Of the present cut, or of the last one."""
        self.excerpt: Excerpt | None = None
        self.needs_s: dict[int, float] = {}
        """How far each open airing needs it to go."""
        self.final_need_s = -inf
        self.split_s = inf
        """When its present cut was asked to end."""

    @property
    def until_s(self) -> float:
        return max([self.final_need_s, *self.needs_s.values()])

    def cut_for(self, airing: Airing) -> Cut | None:
        """The one that holds the start of an airing."""
        time_s, ends_s = _just_inside(airing), [*self.ends_s, inf]
        return next(
            (c for c, end_s in zip(self.cuts, ends_s, strict=False) if time_s <= end_s), None
        )


class Cutter:
    """Records one programme round its airings."""

    def __init__(self, programme: Programme) -> None:
        self._programme = programme
        self._stretches: list[_Stretch] = []
        self._keys = count(1)
        self._holders: dict[int, tuple[_Stretch, Padding]] = {}  # by open airing
        self._service_name: str | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self._stretches)

    @property
    def written_s(self) -> float:
        """Nothing before this is still to be written."""
        return min((stretch.written_s for stretch in self._stretches), default=inf)

    def resume(self, filter_name: str, until_s: float) -> bool:
        """Record from the first entry on, for no airing. False while there is no entry."""
        entry = next((each for each in self._programme.pictures if each.random_access), None)
        if entry and entry.time_s < until_s - SOUND_LAG_S:
            self._stretches.append(_Stretch(filter_name, None, entry))
            self._stretches[-1].final_need_s = until_s
        return entry is not None

    def cut(
        self, airings: list[Airing], policy: CutPolicy, settled_s: float, service_name: str | None
    ) -> tuple[list[Piece], list[Cut | None], list[Cut]]:
        """The bytes that are due, the cut of each airing, and the cuts that none now wants.

        No airing before `settled_s` is still to be found.
        """
        self._service_name = service_name
        # The airing that needs the earliest start comes first, so that others can share its file.
        padded = [(airing, policy.padding_of(airing.filter)) for airing in airings]
        first_of = {s.key: s.start_s - (p.before_s if p else 0) for s, p in reversed(padded)}
        padded.sort(key=lambda pair: first_of[pair[0].key])
        holders = {airing.key: self._note(airing, padding) for airing, padding in padded}
        pieces, unwanted = [], []
        for stretch in list(self._stretches):
            is_waiting = stretch.needs_s and settled_s < inf
            is_over = not is_waiting and settled_s >= stretch.until_s + LINGER_S
            if stretch.until_s == -inf:
                unwanted += stretch.cuts
            else:
                pieces += self._write(stretch, policy.max_length_s, is_over)
            if is_over:
                self._stretches.remove(stretch)
        cuts = [each.cut_for(a) if (each := holders[a.key]) else None for a in airings]
        return pieces, cuts, unwanted

    def split(self, cut: Cut) -> None:
        for stretch in self._stretches:
            if cut in stretch.cuts[-1:]:
                stretch.split_s = min(stretch.split_s, stretch.written_s + 1e-3)

    def _note(self, airing: Airing, padding: Padding | None) -> _Stretch | None:
        """Start, extend or give up the recording of an airing, whose filter may have changed."""
        stretch, before = self._holders.pop(airing.key, (None, None))
        if stretch:
            del stretch.needs_s[airing.key]
        if padding is None:
            return None
        if not (stretch and before and before.before_s >= padding.before_s):
            stretch = self._stretch_for(airing, padding, stretch)
        if stretch and stretch.opener == airing.key:
            stretch.filter = airing.filter
        need_s = airing.end_s + padding.after_s + SOUND_LAG_S
        if stretch and airing.final:
            stretch.final_need_s = max(stretch.final_need_s, need_s)
        elif stretch:
            stretch.needs_s[airing.key], self._holders[airing.key] = need_s, (stretch, padding)
        return stretch

    def _stretch_for(
        self, airing: Airing, padding: Padding, present: _Stretch | None
    ) -> _Stretch | None:
        from_s, inside_s = airing.start_s - padding.before_s, _just_inside(airing)
        entry = self._programme.entry_for(inside_s, inside_s - from_s)
        if entry is None:
            return present
        # Sharing may cost an airing a little of its lead-in, but none of itself.
        latest_start_s = max(entry.time_s, min(from_s + LINGER_S, airing.start_s))
        for stretch in self._stretches:
            is_near = stretch is present or stretch.needs_s or from_s <= stretch.until_s
            if is_near and stretch.start_s <= latest_start_s:
                return stretch
        self._stretches.append(_Stretch(airing.filter, airing.key, entry))
        self._open(self._stretches[-1], entry)
        return self._stretches[-1]

    def _write(self, stretch: _Stretch, max_length_s: float, is_over: bool) -> list[Piece]:
        pictures = self._programme.pictures[self._programme.index_at(stretch.position) :]
        until_s, pieces, first, last = stretch.until_s, [], 0, 0
        for last, picture in enumerate(pictures):
            if stretch.excerpt and picture.part != stretch.entry.part:
                # The picture before a break may be torn, and what follows it is of the next part.
                pieces.append(self._piece(stretch, stretch.excerpt, pictures[first:last], True))
            if not stretch.excerpt:
                first, stretch.position = last, picture.position
            if picture.time_s > until_s:
                break
            if self._is_new_entry(stretch, picture, max_length_s, until_s):
                if last + 1 == len(pictures):
                    break  # the next cut would open empty
                if stretch.excerpt:
                    ended = pictures[first : last + 1]
                    pieces.append(self._piece(stretch, stretch.excerpt, ended, True))
                self._open(stretch, picture)
                first = last
            elif not stretch.excerpt:
                stretch.written_s = picture.time_s
        if stretch.excerpt and (last > first or is_over):
            pieces.append(
                self._piece(stretch, stretch.excerpt, pictures[first : last + 1], is_over)
            )
        return pieces

    @staticmethod
    def _is_new_entry(
        stretch: _Stretch, picture: CodedPicture, max_length_s: float, until_s: float
    ) -> bool:
        entry = stretch.entry
        due_s = min(entry.time_s + max_length_s, stretch.split_s)
        if not stretch.excerpt or picture.tracks.sound != entry.tracks.sound:
            due_s = stretch.split_s = min(stretch.split_s, picture.time_s)
        over_s = picture.time_s - due_s
        is_entry = picture.random_access or over_s > _SPLIT_PATIENCE_S
        return over_s >= 0 and is_entry and picture.time_s < until_s - SOUND_LAG_S

    def _open(self, stretch: _Stretch, entry: CodedPicture) -> None:
        follows = stretch.cuts[-1].key if stretch.cuts else None
        stretch.cuts.append(
            Cut(next(self._keys), stretch.filter, entry.time_s, follows, stretch.opener)
        )
        stretch.entry, stretch.split_s, stretch.written_s = entry, inf, entry.time_s
        stretch.excerpt = Excerpt(self._programme.ring, self._service_name)

    @staticmethod
    def _piece(
        stretch: _Stretch, excerpt: Excerpt, pictures: list[CodedPicture], last: bool
    ) -> Piece:
        data = excerpt.write(pictures)
        if len(pictures) > 1:
            stretch.position = pictures[-1].position
            stretch.written_s = max(stretch.written_s, *(each.time_s for each in pictures[:-1]))
        if last:
            data += excerpt.finish(stretch.position)
            stretch.excerpt = None
            stretch.ends_s.append(stretch.written_s)
        return Piece(stretch.cuts[-1], data, stretch.written_s, last, stretch.until_s)


def _just_inside(airing: Airing) -> float:
    return airing.start_s + min(_EDGE_S, (airing.end_s - airing.start_s) / 2)
