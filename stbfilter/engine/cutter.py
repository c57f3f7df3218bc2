"""Which stretches of a programme to record, and their bytes."""

from itertools import count
from math import inf

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import SOUND_LAG_S, Cut, CutPolicy, Hold, Padding, Piece
from stbfilter.engine.excerpt import Excerpt
from stbfilter.engine.programme import CodedPicture, Programme
from stbfilter.engine.taping import Need, Taping, just_inside

LINGER_S = 3.0
"""A finished cut stays open while an event that overlaps it could still be confirmed."""
_SPLIT_PATIENCE_S = 30  # for a random-access picture
_HOLD_S = 10.0
"""An airing waits this long in the ring for enough coverage, and then in a file on trial."""


class Cutter:
    """Records one programme round its airings."""

    def __init__(self, programme: Programme) -> None:
        self._programme = programme
        self._tapings: list[Taping] = []
        self._keys = count(1)
        self._holders: dict[int, tuple[Taping, Padding]] = {}  # by open airing
        self._held_s: dict[int, float] = {}  # where each airing that waits in the ring would begin
        self._service_name: str | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self._tapings)

    @property
    def written_s(self) -> float:
        """Nothing before this is still to be written."""
        return min([inf, *self._held_s.values(), *(taping.written_s for taping in self._tapings)])

    def resume(self, filter_name: str, until_s: float, policy: CutPolicy) -> bool:
        """Record from the first entry on, for no airing. False while there is no entry."""
        entry = next((each for each in self._programme.pictures if each.random_access), None)
        if entry and entry.time_s < until_s - SOUND_LAG_S:
            self._tapings.append(Taping(filter_name, None, entry))
            is_titles = policy.rule_of(filter_name).is_titles
            self._tapings[-1].needs[None] = Need(filter_name, -inf, until_s, is_titles=is_titles)
        return entry is not None

    def cut(
        self,
        airings: list[tuple[Airing, Hold | None]],
        policy: CutPolicy,
        settled_s: float,
        service_name: str | None,
    ) -> tuple[list[Piece], list[Cut | None], list[Cut]]:
        """The bytes that are due, the cut of each airing, and the cuts that none now wants.

        No airing before `settled_s` is still to be found.
        """
        self._service_name = service_name
        # The airing that needs the earliest start comes first, so that others can share its file.
        padded = [(each, hold, self._padding(each, hold, policy)) for each, hold in airings]
        first_of = {s.key: s.start_s - (p.before_s if p else 0) for s, _, p in reversed(padded)}
        padded.sort(key=lambda each: first_of[each[0].key])
        holders = {
            airing.key: self._note(
                airing, padding, not hold and policy.rule_of(airing.filter).is_titles
            )
            for airing, hold, padding in padded
        }
        for airing, hold in airings:
            if airing.final and hold != "coverage":
                self._end_by(airing, policy)
        pieces, unwanted = [], []
        for taping in list(self._tapings):
            taping.review()
            is_waiting = taping.is_waiting and settled_s < inf
            is_due = not is_waiting and settled_s >= taping.until_s + LINGER_S
            is_over = is_due or taping.stop_s < inf
            if taping.until_s == -inf:
                unwanted += taping.cuts
            else:
                pieces += self._write(taping, policy.max_length_s, is_over)
            if is_over:
                self._tapings.remove(taping)
        cuts = [each.cut_for(a) if (each := holders[a.key]) else None for a, _ in airings]
        return pieces, cuts, unwanted

    def split(self, cut: Cut) -> None:
        for taping in self._tapings:
            if cut in taping.cuts[-1:]:
                taping.split_s = min(taping.split_s, taping.written_s + 1e-3)

    def stop(self, cut: Cut) -> None:
        """End the recording of which this is a cut, whatever its airings need."""
        for taping in self._tapings:
            if cut in taping.cuts:
                taping.stop_s = taping.written_s

    def _padding(self, airing: Airing, hold: Hold | None, policy: CutPolicy) -> Padding | None:
        """What to record for now. The start of an airing that may yet count is kept."""
        padding = policy.padding_of(airing.filter)
        self._held_s.pop(airing.key, None)
        if not (hold and padding):
            return padding
        if airing.final or hold == "cooldown":
            return None
        if airing.end_s - airing.start_s > _HOLD_S or airing.key in self._holders:
            return padding._replace(after_s=0)
        self._held_s[airing.key] = airing.start_s - padding.before_s
        return None

    def _note(self, airing: Airing, padding: Padding | None, is_titles: bool) -> Taping | None:
        """Start, extend or give up the recording of an airing, whose filter may have changed."""
        present, before = self._holders.pop(airing.key, (None, None))
        taping = present if padding else None
        if padding and not (before and before.before_s >= padding.before_s):
            taping = self._taping_for(airing, padding, present)
        if present and present is not taping:
            del present.needs[airing.key]
        if taping and padding:
            until_s = airing.end_s + padding.after_s + SOUND_LAG_S
            need = Need(airing.filter, airing.start_s, until_s, not airing.final, is_titles)
            taping.needs[airing.key] = need
            if need.is_open:
                self._holders[airing.key] = taping, padding
        return taping

    def _end_by(self, airing: Airing, policy: CutPolicy) -> None:
        """Shorten what is recorded until this airing's filter, by the rules as they are now."""
        for taping in self._tapings:
            for key, need in taping.needs.items():
                is_awaited = policy.rule_of(need.filter).until == airing.filter
                if is_awaited and need.start_s < airing.start_s:
                    until_s = min(need.until_s, airing.end_s + SOUND_LAG_S)
                    taping.needs[key] = need._replace(until_s=until_s)

    def _taping_for(
        self, airing: Airing, padding: Padding, present: Taping | None
    ) -> Taping | None:
        from_s, inside_s = airing.start_s - padding.before_s, just_inside(airing)
        entry = self._programme.entry_for(inside_s, inside_s - from_s)
        if entry is None:
            return present
        # Sharing may cost an airing a little of its lead-in, but none of itself.
        latest_start_s = max(entry.time_s, min(from_s + LINGER_S, airing.start_s))
        for taping in self._tapings:
            is_near = taping is present or taping.is_waiting or from_s <= taping.until_s
            if is_near and taping.start_s <= latest_start_s and taping.stop_s == inf:
                return taping
        self._tapings.append(Taping(airing.filter, airing.key, entry))
        self._open(self._tapings[-1], entry)
        return self._tapings[-1]

    def _write(self, taping: Taping, max_length_s: float, is_over: bool) -> list[Piece]:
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
        taping: Taping, picture: CodedPicture, max_length_s: float, until_s: float
    ) -> bool:
        entry = taping.entry
        due_s = min(entry.time_s + max_length_s, taping.split_s)
        if not taping.excerpt or picture.tracks.sound != entry.tracks.sound:
            due_s = taping.split_s = min(taping.split_s, picture.time_s)
        over_s = picture.time_s - due_s
        is_entry = picture.random_access or over_s > _SPLIT_PATIENCE_S
        return over_s >= 0 and is_entry and picture.time_s < until_s - SOUND_LAG_S

    def _open(self, taping: Taping, entry: CodedPicture) -> None:
        follows = taping.cuts[-1].key if taping.cuts else None
        taping.cuts.append(
            Cut(next(self._keys), taping.filter, entry.time_s, follows, taping.opener)
        )
        taping.entry, taping.split_s, taping.written_s = entry, inf, entry.time_s
        taping.excerpt = Excerpt(self._programme.ring, self._service_name)

    @staticmethod
    def _piece(taping: Taping, excerpt: Excerpt, pictures: list[CodedPicture], last: bool) -> Piece:
        data = excerpt.write(pictures)
        if len(pictures) > 1:
            taping.position = pictures[-1].position
            taping.written_s = max(taping.written_s, *(each.time_s for each in pictures[:-1]))
        if last:
            data += excerpt.finish(taping.position)
            taping.excerpt = None
            taping.ends_s.append(taping.written_s)
        due = taping.until_s, taping.longest.filter
        return Piece(taping.cuts[-1], data, taping.written_s, last, *due, taping.filter)
