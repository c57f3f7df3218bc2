"""Hands one channel's events and recorded bytes to the store."""

from dataclasses import dataclass

from stbfilter.engine.channel import Channel, PlacedAiring, Update
from stbfilter.engine.cuts import Cut, Piece
from stbfilter.storage.events import Event
from stbfilter.storage.recorder import Take
from stbfilter.storage.store import Store


@dataclass(slots=True)
class _File:
    take: Take
    has_bytes: bool = False
    is_open: bool = True
    successor: "_File | None" = None


class Archive:
    def __init__(self, name: str, channel: Channel, store: Store) -> None:
        self._name, self._channel, self._store = name, channel, store
        self._files: dict[int, _File] = {}  # by cut
        self._events: dict[int, Event] = {}  # the open ones, by airing

    @property
    def recording(self) -> bool:
        return any(file.is_open and not file.take.broken for file in self._files.values())

    def keep(self, update: Update) -> None:
        for piece in update.pieces:
            self._write(piece)
        for report in update.airings:
            self._save(report)
        if not (self._events or any(file.is_open for file in self._files.values())):
            self._files.clear()  # Until now a report could name a cut that was already closed.

    def close(self) -> None:
        """End what the engine has left open."""
        for event in self._events.values():
            self._store.save_event(event._replace(open=False))
        for file in self._files.values():
            file.take.close()
        self._events, self._files = {}, {}

    def _write(self, piece: Piece) -> None:
        file = self._files.get(piece.cut.key) or self._start(piece.cut)
        file.take.write(piece.data, self._channel.utc(piece.end_s))
        file.has_bytes |= bool(piece.data) and not file.take.broken
        if piece.last:
            file.take.close()
            file.is_open = False
        elif file.take.broken and self._store.recorder.accepting:
            self._channel.split(piece.cut)

    def _start(self, cut: Cut) -> _File:
        channel = self._channel
        take = self._store.recorder.start(
            self._name, cut.filter, channel.title, channel.utc(cut.start_s)
        )
        file = self._files[cut.key] = _File(take)
        if cut.follows in self._files:
            self._files[cut.follows].successor = file
        return file

    def _save(self, report: PlacedAiring) -> None:
        airing = report.airing
        before = self._events.pop(airing.key, None)
        event = Event(
            id=before.id if before else self._store.new_event_id(),
            channel=self._name,
            filter=airing.filter,
            start=report.start_utc,
            end=report.end_utc,
            score=airing.score,
            open=not airing.final,
            clip_start_s=airing.clip_start_s,
            clip_end_s=airing.clip_end_s,
            coverage=airing.coverage,
            whole=airing.whole,
            title=report.title,
            recording_offset_s=max(airing.start_s - report.cut.start_s, 0) if report.cut else None,
            best_s=None if airing.best_s is None else airing.best_s - airing.start_s,
            differs=airing.differs,
            resembles=airing.resembles,
            checked=airing.checked,
            difference=airing.difference,
            recording_id=self._recording_of(report.cut) if report.cut else None,
        )
        if event.open:
            self._events[airing.key] = event
        self._store.save_event(event)

    def _recording_of(self, cut: Cut) -> int:
        """The cut's file or, if the disk refused that, the one in which recording resumed."""
        file = self._files.get(cut.key) or self._start(cut)
        while file.successor and not file.has_bytes:
            file = file.successor
        return file.take.id
