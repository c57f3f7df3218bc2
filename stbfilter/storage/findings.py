"""Turning airings that were found in the history into events, beside those that are there.

The search has already weighed each airing among all the filters. What is left is to double no
event, and to let no guess overrule a close look.
"""

import sqlite3
from collections.abc import Collection

from stbfilter.engine.airing import Airing
from stbfilter.engine.claims import SHARED_S
from stbfilter.engine.contest import MAX_RESEMBLES
from stbfilter.engine.owners import SAME_LENGTH_S
from stbfilter.history.search import Finding
from stbfilter.storage.events import Event, Selection, get_event
from stbfilter.storage.recordings import select_recordings

_LONGEST_S = 86400  # of an event or a recording that is looked for from its start
_EDGE_S = 0.5  # of an airing, that a recording may lack


def store_finding(
    db: sqlite3.Connection, finding: Finding, sought: Collection[str], new_id: int
) -> Event | None:
    """The event that a sought filter has gained, if it has. Storing it twice changes nothing."""
    channel, airing, versions = finding
    meeting = _meeting(db, channel, airing)
    own = [event for event in meeting if event.filter == airing.filter]
    rivals = [event for event in meeting if event.filter in airing.resembles]
    if any(event.open for event in own + rivals):
        return None  # live matching has it in hand
    if own and not rivals and airing.filter in sought and _is_fuller(airing, own):
        _replace(db, own, _event(db, finding, new_id))
        return None

    # A close look may have shown that the airing is some version, or that it is not.
    candidates = [name for name in versions or [airing.filter] if name in sought]
    tied = [event for event in meeting if event.filter in (versions or [airing.filter])]
    standing = [e for e in tied if e.filter in sought or "picture" not in e.differs or not versions]
    if standing or not candidates:
        fitting = [name for name in (airing.filter, *airing.resembles) if name in sought]
        for event in standing:
            others = (name for name in fitting if event.filter not in sought or versions)
            resembles = dict.fromkeys((*event.resembles, *others))
            resembles.pop(event.filter, None)
            is_unsettled = event.unsettled or bool(versions and candidates and not event.checked)
            event._replace(resembles=(*resembles,)[:MAX_RESEMBLES], unsettled=is_unsettled).save(db)
        return None
    event = _event(db, finding, new_id)
    others = (name for name in (airing.filter, *airing.resembles) if name != candidates[0])
    event = event._replace(filter=candidates[0], resembles=(*others,))
    return _replace(db, own + rivals, event)


def _meeting(db: sqlite3.Connection, channel: str, airing: Airing) -> list[Event]:
    """The events on the same stretch of air. A picture's may be too brief to overlap."""
    start, end = airing.start_s - SHARED_S, airing.end_s + SHARED_S
    where, values = Selection(channels=(channel,), since=start - _LONGEST_S, until=end).sql()
    query = f"SELECT id FROM events WHERE {where} AND end > ? ORDER BY start"
    ids = db.execute(query, [*values, start]).fetchall()
    events = filter(None, (get_event(db, event_id) for (event_id,) in ids))
    return [event for event in events if airing.whole is None or _meets(event, airing)]


def _meets(event: Event, airing: Airing) -> bool:
    shorter_s = min(event.end - event.start, airing.end_s - airing.start_s)
    overlap_s = min(event.end, airing.end_s) - max(event.start, airing.start_s)
    return overlap_s > min(SHARED_S, shorter_s / 2)


def _is_fuller(airing: Airing, events: list[Event]) -> bool:
    """As when the filter came while the airing was on, so that live matching saw only its end."""
    longest_s = max(event.end - event.start for event in events)
    is_longer = airing.end_s - airing.start_s > longest_s + SAME_LENGTH_S
    return is_longer and not any(event.whole for event in events)


def _replace(db: sqlite3.Connection, losers: list[Event], event: Event) -> Event:
    """The first of them gives its id, so that links to it still lead to the airing."""
    if losers:
        first = losers[0]
        event = event._replace(id=first.id, title=first.title)
        if event.recording_id is None and first.recording_id is not None:
            offset_s = max((first.recording_offset_s or 0) + event.start - first.start, 0)
            event = event._replace(recording_id=first.recording_id, recording_offset_s=offset_s)
    db.executemany("DELETE FROM events WHERE id = ?", [(loser.id,) for loser in losers[1:]])
    event.save(db)
    return event


def _event(db: sqlite3.Connection, finding: Finding, event_id: int) -> Event:
    channel, airing, _ = finding
    start, end = airing.start_s, airing.end_s
    covering = select_recordings(
        db,
        "channel = ?1 AND start BETWEEN ?2 AND ?3 AND (end >= ?4 OR end > ?3 AND EXISTS "
        "(SELECT 1 FROM recordings AS next WHERE next.deleted = 0 AND next.channel = ?1 "
        "AND next.start BETWEEN ?3 AND ?4 AND next.follows = recordings.id)) ORDER BY start DESC",
        *(channel, start - _LONGEST_S, start + _EDGE_S, end - _EDGE_S),
    )
    return Event(
        *(event_id, channel, airing.filter, start, end, airing.score),
        clip_start_s=airing.clip_start_s,
        clip_end_s=airing.clip_end_s,
        coverage=airing.coverage,
        whole=airing.whole,
        recording_id=covering[0].id if covering else None,
        recording_offset_s=max(start - covering[0].start, 0) if covering else None,
        best_s=None if airing.best_s is None else airing.best_s - start,
        differs=airing.differs,
        resembles=airing.resembles,
        checked=airing.checked,
        afterwards=True,
        unsettled=finding.is_unsettled,
    )
