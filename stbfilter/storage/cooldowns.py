"""Where the filters' cooldowns stood when the receiver last ran."""

import logging
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from stbfilter.errors import StbfilterError
from stbfilter.storage.database import connect

_log = logging.getLogger(__name__)

_LATEST = "SELECT max(start) FROM events WHERE filter = ? AND held IS NULL AND afterwards IS NOT 1"


def last_counted(state_dir: Path, filters: Iterable[str]) -> dict[str, float | None]:
    """The start of each filter's latest event that counted. Nothing, if that cannot be read."""
    try:
        with closing(connect(state_dir)) as db:
            return {name: db.execute(_LATEST, (name,)).fetchone()[0] for name in filters}
    except (sqlite3.Error, StbfilterError, OSError) as error:
        _log.warning("cooldowns start afresh: %s", error)
        return {}
