"""What a receiver has caught."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection

    from stbfilter.config.receiver import Config
    from stbfilter.storage.events import Event, Selection


def read_events(
    config: str | PathLike[str],
    *,
    filters: str | Iterable[str] = (),
    channels: str | Iterable[str] = (),
    since: datetime | float | None = None,
    until: datetime | float | None = None,
) -> Iterator[Event]:
    """The events of the receiver with this configuration file, oldest first. It may be running.

    Those that start from `since` and before `until` count. A number is Unix time.
    """
    from stbfilter.config.loader import load
    from stbfilter.config.receiver import Config
    from stbfilter.storage.events import all_events

    start, end = (t.timestamp() if isinstance(t, datetime) else t for t in (since, until))
    names = ([each] if isinstance(each, str) else each for each in (filters, channels))
    with selected(load(Path(config), Config), next(names), next(names), start, end) as found:
        if found:
            yield from all_events(*found)


@contextmanager
def selected(
    config: Config,
    filters: Iterable[str],
    channels: Iterable[str],
    since: float | None,
    until: float | None,
) -> Iterator[tuple[Connection, Selection] | None]:
    """The database, and what names as people type them select in it. None before the first run."""
    from stbfilter.storage import database, lookup
    from stbfilter.storage.events import Selection

    if (db := database.connect_to_read(config.state_dir)) is None:
        yield None
        return
    with closing(db), database.explained(config.state_dir / database.FILE_NAME):
        selection = Selection(
            filters=lookup.resolve(db, "filter", filters, {f.name for f in config.filters} - {""}),
            channels=lookup.resolve(db, "channel", channels, {c.name for c in config.channels}),
            since=since,
            until=until,
        )
        yield db, selection
