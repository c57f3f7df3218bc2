"""What a scan finds, and how it is asked to record."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import Padding

Advance = Callable[[float], None]
"""Told of each further share of a source that is done. The shares add up to about 1."""


class Hit(NamedTuple):
    airing: Airing
    """Final, and timed from the source's first picture."""
    program: int | None = None
    recording: Path | None = None


class Staging(NamedTuple):
    """Recordings are written to this folder, and leave it only when they are whole."""

    folder: Path
    padding: Padding

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{uuid4().hex}{suffix}"
