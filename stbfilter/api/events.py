"""What a receiver has caught."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
lazy from sqlite3 import Connection

lazy from stbfilter.config.example_folders import spelled_out
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.config.tags import Tagged, tagged_filters
lazy from stbfilter.storage import database, lookup
lazy from stbfilter.storage.definitions import stored_filters
lazy from stbfilter.storage.events import Event, Selection, all_events
lazy from stbfilter.storage.lookup import with_tags


def read_events(
    config: str | PathLike[str],
    *,
    filters: str | Iterable[str] = (),
    channels: str | Iterable[str] = (),
    tags: str | Iterable[str] = (),
    since: datetime | float | None = None,
    until: datetime | float | None = None,
) -> Iterator[Event]:
    """The events of the receiver with this configuration file, oldest first. It may be running.

    Those that start from `since` and before `until` count. A number is Unix time.
    """
    start, end = (t.timestamp() if isinstance(t, datetime) else t for t in (since, until))
    filters, channels, tags = ([n] if isinstance(n, str) else n for n in (filters, channels, tags))
    with selected(load(Path(config), Config), filters, channels, start, end, tags) as found:
        if found:
            yield from all_events(*found)


@contextmanager
def selected(
    config: Config,
    filters: Iterable[str] = (),
    channels: Iterable[str] = (),
    since: float | None = None,
    until: float | None = None,
    tags: Iterable[str] = (),
) -> Iterator[tuple[Connection, Selection] | None]:
    """The database, and what names as people type them select in it. None before the first run."""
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
        if tags := list(tags):
            filters = lookup.members(chosen_tags(db, config, tags), selection.filters)
            selection = selection._replace(filters=filters)
        yield db, selection


def chosen_tags(db: Connection, config: Config, typed: Collection[str]) -> Tagged:
    """With none typed, all of them."""
    tagged = tagged_filters(config.state_dir, [*stored_filters(db), *spelled_out(config)[0]])
    return with_tags(tagged, typed) if typed else tagged
