"""Hands one channel's events and recorded bytes to the store."""

from dataclasses import dataclass
from math import inf

from stbfilter.engine.channel import Channel
from stbfilter.engine.cuts import Cut, Piece
from stbfilter.engine.update import PlacedAiring, Update
from stbfilter.storage.events import Event
from stbfilter.storage.recorder import Take
from stbfilter.storage.store import Store

_CLOSED = 16
"""So many closed files are remembered, since an airing or the next cut may yet name one."""


@dataclass(slots=True)
class _CutFile:
    """The file that a cut is written to."""

    cut: Cut
    take: Take
    end_s: float = -inf
    has_bytes: bool = False
    is_open: bool = True
    successor: _CutFile | None = None


class Archive:
    """Turns one channel's airings into events, and its cuts into files."""

    def __init__(self, name: str, channel: Channel, store: Store) -> None:
        self._name, self._channel, self._store = name, channel, store
        self._files: dict[int, _CutFile] = {}  # by cut
        self._events: dict[int, Event] = {}  # the open ones, by airing
        self._owed = store.owed(name)
        if self._owed:
            channel.resume_recording(self._owed.filter, self._owed.until)

    @property
    def recording(self) -> bool:
        return any(file.is_open and not file.take.broken for file in self._files.values())

    def keep(self, update: Update) -> None:
        for piece in update.pieces:
            self._write(piece)
        for placed in update.airings:
            self._save(placed)
        for cut in update.unwanted:
            if file := self._files.pop(cut.key, None):
                file.take.discard()
        # Even in a round with no bytes, or the whole of the next burst would be dropped.
        for file in self._files.values():
            if file.is_open and file.take.broken and self._store.recorder.accepting:
                self._channel.split(file.cut)
        if not self._events:
            for key in [key for key, file in self._files.items() if not file.is_open][:-_CLOSED]:
                del self._files[key]

    def stop(self, recording_id: int) -> bool:
        """End the recording that is being written to this file. False if there is none."""
        for file in self._files.values():
            if file.is_open and file.take.id == recording_id:
                self._channel.stop_recording(file.cut)
                file.take.plan(0)
                return True
        return False

    def close(self) -> None:
        """End what the engine has left open."""
        for event in self._events.values():
            self._store.save_event(event._replace(open=False))
        for file in self._files.values():
            file.take.close()
        self._events, self._files = {}, {}

    def _write(self, piece: Piece) -> None:
        file = self._files.get(piece.cut.key) or self._start(piece.cut)
        if piece.filter != file.take.filter:
            file.take.rename(piece.filter)
        file.take.write(piece.data, self._channel.utc(piece.end_s))
        file.take.plan(self._channel.utc(piece.until_s), piece.until_filter)
        file.end_s = piece.end_s
        file.has_bytes |= bool(piece.data) and not file.take.broken
        if piece.last:
            file.take.close()
            file.is_open = False

    def _start(self, cut: Cut) -> _CutFile:
        channel, before = self._channel, self._files.get(cut.follows or 0)
        name, title, follows = cut.filter, channel.title, before.take.id if before else None
        if self._owed and cut.opener is None and not before:
            title, follows = self._owed.title, self._owed.follows
        start_utc = channel.utc(cut.start_s)
        take = self._store.recorder.start(self._name, name, title, start_utc, follows=follows)
        file = self._files[cut.key] = _CutFile(cut, take)
        if before:
            before.successor = file
        return file

    def _save(self, placed: PlacedAiring) -> None:
        airing = placed.airing
        before = self._events.pop(airing.key, None)
        file = self._file_of(placed.cut) if placed.cut else None
        event = Event(
            id=before.id if before else self._store.new_event_id(),
            channel=self._name,
            filter=airing.filter,
            start=placed.start_utc,
            end=placed.end_utc,
            score=airing.score,
            open=not airing.final,
            clip_start_s=airing.clip_start_s,
            clip_end_s=airing.clip_end_s,
            coverage=airing.coverage,
            whole=airing.whole,
            title=placed.title,
            recording_offset_s=placed.offset_s if file and file.cut == placed.cut else None,
            best_s=None if airing.best_s is None else airing.best_s - airing.start_s,
            differs=airing.differs,
            resembles=airing.resembles,
            checked=airing.checked,
            difference=airing.difference,
            unsettled=airing.unsettled,
            held=placed.held,
            recording_id=file.take.id if file else None,
        )
        for each in self._files.values():
            if each.is_open and each.cut.start_s < airing.end_s and airing.start_s < each.end_s:
                each.take.place(event.id, airing.start_s - each.cut.start_s)
        if event.open:
            self._events[airing.key] = event
        self._store.save_event(event)

    def _file_of(self, cut: Cut) -> _CutFile:
        """The cut's file or, if the disk refused that, the one in which recording resumed."""
        file = self._files.get(cut.key) or self._start(cut)
        while file.successor and not file.has_bytes:
            file = file.successor
        return file
