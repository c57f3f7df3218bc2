"""Old recordings that are added to the history, and the notes that tell the receiver of them."""

import json
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from stbfilter.atomic import whole_file
from stbfilter.errors import StbfilterError
from stbfilter.history.blocks import BLOCK_ROWS
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.segment import joined
from stbfilter.history.spans import clipped, held

ADDED_TAG = "added"
SHARED_S = 2.0
"""By which neighbouring recordings may overlap, since their starts are seldom known better."""
_NOTES, _DRAFT = "added", ".draft-"
_ABANDONED_S = 86400


class Addition(NamedTuple):
    """A stretch of one channel that was added."""

    channel: str
    start: float
    """Unix time, as is `end`."""
    end: float


def add(
    history: History, channel: str, batches: Iterable[np.ndarray], latest: float
) -> Addition | None:
    """Add SFRAMEs that are timed in UTC: all of them, or none. Gives None if there are none.

    Raises StbfilterError if they go past `latest`, or if the history has that time already.
    """
    history.path.mkdir(parents=True, exist_ok=True)
    _sweep_drafts(history)
    token = secrets.token_hex(4)
    with TemporaryDirectory(prefix=_DRAFT, dir=history.path) as folder:
        draft = History(Path(folder))
        writer = HistoryWriter(draft, channel, ADDED_TAG + token)
        for frames in _in_blocks(batches):
            writer.write(frames)
        if not (spans := held(draft, channel, (-np.inf, np.inf))):
            return None
        within = spans[0][0], spans[-1][1]
        if within[1] > latest:
            raise StbfilterError("it would end in the future; check its start and the time zone")
        present = held(history, channel, within)
        shared_s = sum(end - start for span in spans for start, end in clipped(present, span))
        if shared_s > min(SHARED_S, (within[1] - within[0]) / 2):
            raise StbfilterError(
                f"the history has {shared_s:,.0f} s of that time on '{channel}' already; "
                "check the start, or add it under another channel"
            )
        for segment in draft.segments(channel):
            segment.move_to(history.segment_at(channel, segment.start_ms, segment.tag))
    addition = Addition(channel, *within)
    (history.path / _NOTES).mkdir(exist_ok=True)
    with whole_file(history.path / _NOTES / f"{token}.json") as note:
        note.write(json.dumps(addition).encode())
    return addition


def _sweep_drafts(history: History) -> None:
    """Delete those that a kill left."""
    for folder in history.path.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_S:
                shutil.rmtree(folder)


def notes(history: History) -> Iterator[tuple[Path, Addition]]:
    """The additions that no receiver has taken up. Delete a note's file to take it up."""
    for path in (history.path / _NOTES).glob("*.json"):
        with suppress(OSError, ValueError, TypeError):
            channel, start, end = json.loads(path.read_bytes())
            yield path, Addition(str(channel), float(start), float(end))


def _in_blocks(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    for batch in batches:
        waiting.append(np.ascontiguousarray(batch))
        if sum(map(len, waiting)) >= BLOCK_ROWS:
            frames = joined(waiting)
            whole = len(frames) - len(frames) % BLOCK_ROWS
            waiting = [frames[whole:]]
            yield frames[:whole]
    yield joined(waiting)
