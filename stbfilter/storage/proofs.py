"""Which parts of which recordings prove an event."""

import sqlite3
from pathlib import Path

from stbfilter.errors import UsageError
from stbfilter.media.proof import ProofFile, ProofOrder
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import get_recording, select_recordings

MAX_PROOF_S = 600
_MARGIN_S = 0.2  # an airing's ends are known to an S-frame, and a neighbour may be another client's


def proof_order(db: sqlite3.Connection, event: Event) -> ProofOrder:
    """Raises UsageError if there can be no clip."""
    if event.open:
        raise UsageError("this airing is still on the air; try again when it has ended")
    if not (first := get_recording(db, event.recording_id) if event.recording_id else None):
        raise UsageError("this event was not recorded, or its recording has been deleted")
    margin_s = min(_MARGIN_S, (event.end - event.start) / 4)
    start, end = event.start + margin_s, min(event.end - margin_s, event.start + MAX_PROOF_S)
    # The recording's own time stamps are more exact than the clock was, but an airing that began
    # before its file is placed at 0.
    placed_s = event.recording_offset_s
    origin = event.start - placed_s if placed_s else first.start
    files, last = [ProofFile(Path(first.path), start - origin, first.open)], first
    later = "channel = ? AND start > ? AND start < ? ORDER BY start"
    for each in select_recordings(db, later, event.channel, first.start, end):
        if each.follows == last.id:
            offset_s = start - origin - (each.start - first.start)
            files.append(ProofFile(Path(each.path), offset_s, each.open))
            last = each
    return ProofOrder(event.channel, start, end - start, tuple(files))
