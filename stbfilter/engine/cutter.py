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


class _Taping:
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
        self._tapings: list[_Taping] = []
        self._keys = count(1)
        self._holders: dict[int, tuple[_Taping, Padding]] = {}  # by open airing
        self._service_name: str | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self._tapings)

    @property
    def written_s(self) -> float:
        """Nothing before this is still to be written."""
        return min((taping.written_s for taping in self._tapings), default=inf)

    def resume(self, filter_name: str, until_s: float) -> bool:
        """Record from the first entry on, for no airing. False while there is no entry."""
        entry = next((each for each in self._programme.pictures if each.random_access), None)
        if entry and entry.time_s < until_s - SOUND_LAG_S:
            self._tapings.append(_Taping(filter_name, None, entry))
            self._tapings[-1].final_need_s = until_s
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
        for taping in list(self._tapings):
            is_waiting = taping.needs_s and settled_s < inf
            is_over = not is_waiting and settled_s >= taping.until_s + LINGER_S
            if taping.until_s == -inf:
                unwanted += taping.cuts
            else:
                pieces += self._write(taping, policy.max_length_s, is_over)
            if is_over:
                self._tapings.remove(taping)
        cuts = [each.cut_for(a) if (each := holders[a.key]) else None for a in airings]
        return pieces, cuts, unwanted

    def split(self, cut: Cut) -> None:
        for taping in self._tapings:
            if cut in taping.cuts[-1:]:
                taping.split_s = min(taping.split_s, taping.written_s + 1e-3)

    def _note(self, airing: Airing, padding: Padding | None) -> _Taping | None:
        """Start, extend or give up the recording of an airing, whose filter may have changed."""
        taping, before = self._holders.pop(airing.key, (None, None))
        if taping:
            del taping.needs_s[airing.key]
        if padding is None:
            return None
        if not (taping and before and before.before_s >= padding.before_s):
            taping = self._taping_for(airing, padding, taping)
        if taping and taping.opener == airing.key:
            taping.filter = airing.filter
        need_s = airing.end_s + padding.after_s + SOUND_LAG_S
        if taping and airing.final:
            taping.final_need_s = max(taping.final_need_s, need_s)
        elif taping:
            taping.needs_s[airing.key], self._holders[airing.key] = need_s, (taping, padding)
        return taping

    def _taping_for(
        self, airing: Airing, padding: Padding, present: _Taping | None
    ) -> _Taping | None:
        from_s, inside_s = airing.start_s - padding.before_s, _just_inside(airing)
        entry = self._programme.entry_for(inside_s, inside_s - from_s)
        if entry is None:
            return present
        # Sharing may cost an airing a little of its lead-in, but none of itself.
        latest_start_s = max(entry.time_s, min(from_s + LINGER_S, airing.start_s))
        for taping in self._tapings:
            is_near = taping is present or taping.needs_s or from_s <= taping.until_s
            if is_near and taping.start_s <= latest_start_s:
                return taping
        self._tapings.append(_Taping(airing.filter, airing.key, entry))
        self._open(self._tapings[-1], entry)
        return self._tapings[-1]

    def _write(self, taping: _Taping, max_length_s: float, is_over: bool) -> list[Piece]:
        pictures = self._programme.pictures[self._programme.index_at(taping.position) :]
        until_s, pieces, first, last = taping.until_s, [], 0, 0
        for last, picture in enumerate(pictures):
            if taping.excerpt and picture.part != taping.entry.part:
                # The picture before a break may be torn, and what follows it is of the next part.
                pieces.append(self._piece(taping, taping.excerpt, pictures[first:last], True))
            if not taping.excerpt:
                first, taping.position = last, picture.position
            if picture.time_s > until_s:
                break
            if self._is_new_entry(taping, picture, max_length_s, until_s):
                if last + 1 == len(pictures):
                    break  # the next cut would open empty
                if taping.excerpt:
                    ended = pictures[first : last + 1]
                    pieces.append(self._piece(taping, taping.excerpt, ended, True))
                self._open(taping, picture)
                first = last
            elif not taping.excerpt:
                taping.written_s = picture.time_s
        if taping.excerpt and (last > first or is_over):
            pieces.append(self._piece(taping, taping.excerpt, pictures[first : last + 1], is_over))
        return pieces

    @staticmethod
    def _is_new_entry(
        taping: _Taping, picture: CodedPicture, max_length_s: float, until_s: float
    ) -> bool:
        entry = taping.entry
        due_s = min(entry.time_s + max_length_s, taping.split_s)
        if not taping.excerpt or picture.tracks.sound != entry.tracks.sound:
            due_s = taping.split_s = min(taping.split_s, picture.time_s)
        over_s = picture.time_s - due_s
        is_entry = picture.random_access or over_s > _SPLIT_PATIENCE_S
        return over_s >= 0 and is_entry and picture.time_s < until_s - SOUND_LAG_S

    def _open(self, taping: _Taping, entry: CodedPicture) -> None:
        follows = taping.cuts[-1].key if taping.cuts else None
        taping.cuts.append(
            Cut(next(self._keys), taping.filter, entry.time_s, follows, taping.opener)
        )
        taping.entry, taping.split_s, taping.written_s = entry, inf, entry.time_s
        taping.excerpt = Excerpt(self._programme.ring, self._service_name)

    @staticmethod
    def _piece(
        taping: _Taping, excerpt: Excerpt, pictures: list[CodedPicture], last: bool
    ) -> Piece:
        data = excerpt.write(pictures)
        if len(pictures) > 1:
            taping.position = pictures[-1].position
            taping.written_s = max(taping.written_s, *(each.time_s for each in pictures[:-1]))
        if last:
            data += excerpt.finish(taping.position)
            taping.excerpt = None
            taping.ends_s.append(taping.written_s)
        return Piece(taping.cuts[-1], data, taping.written_s, last, taping.until_s)


def _just_inside(airing: Airing) -> float:
    return airing.start_s + min(_EDGE_S, (airing.end_s - airing.start_s) / 2)
