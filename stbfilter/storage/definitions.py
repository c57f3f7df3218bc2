"""Channels and filters that were made in the panel."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.config.loader import explain
from stbfilter.storage.database import transaction

_log = logging.getLogger(__name__)


def stored_channels(db: sqlite3.Connection) -> list[ChannelConfig]:
    return list(_stored(db, "channels", ChannelConfig))


def save_channels(db: sqlite3.Connection, channels: Iterable[ChannelConfig]) -> None:
    _save(db, "channels", channels)


def delete_channel(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM channels WHERE name = ?", (name,))


def stored_filters(db: sqlite3.Connection) -> list[FilterConfig]:
    return list(_stored(db, "filters", FilterConfig))


def save_filters(db: sqlite3.Connection, filters: Iterable[FilterConfig]) -> None:
    """Examples inside the state folder are stored relative to it, so that it can be moved."""
    folder = _state_dir(db)

    def portable(one: FilterConfig) -> FilterConfig:
        example = one.example.resolve()
        if not example.is_relative_to(folder):
            return one
        return one.model_copy(update={one.kind: example.relative_to(folder)})

    _save(db, "filters", map(portable, filters))


def delete_filter(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM filters WHERE name = ?", (name,))


def _state_dir(db: sqlite3.Connection) -> Path:
    return Path(db.execute("PRAGMA database_list").fetchone()[2]).parent.resolve()


def _save[Definition: (ChannelConfig, FilterConfig)](
    db: sqlite3.Connection, table: str, definitions: Iterable[Definition]
) -> None:
    rows = [(one.name, one.model_dump_json(exclude_none=True)) for one in definitions]
    with transaction(db):
        db.executemany(
            f"INSERT INTO {table} VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET settings = excluded.settings",
            rows,
        )


def _stored[Definition: (ChannelConfig, FilterConfig)](
    db: sqlite3.Connection, table: str, model: type[Definition]
) -> Iterator[Definition]:
    context = {"folder": _state_dir(db)}
    for name, settings in db.execute(f"SELECT name, settings FROM {table} ORDER BY rowid"):
        try:
            yield model.model_validate_json(settings, context=context)
        except ValidationError as invalid:
            reason = explain(invalid.errors()[0], model)
            _log.error("'%s' among the stored %s cannot be used: %s", name, table, reason)
