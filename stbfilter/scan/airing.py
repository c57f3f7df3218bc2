"""What a scan finds. Importing this loads no decoder."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from stbfilter.engine.airing import Airing


@dataclass(frozen=True, slots=True, kw_only=True)
class ScannedAiring(Airing):
    """A final airing in a file, timed from its programme's first picture."""

    source: Path
    program: int | None = None
    """None unless the source is a transport stream."""
    recording: Path | None = None
    continuations: tuple[Path, ...] = ()
    """The files in which that recording goes on, after a change of codec."""

    @classmethod
    def of(cls, airing: Airing, source: Path, program: int | None, files: list[Path]) -> Self:
        values = {field.name: getattr(airing, field.name) for field in fields(Airing)}
        # Pictures of an open group can be shown before the first that was sent.
        values["start_s"] = max(airing.start_s, 0.0)
        values |= {"recording": next(iter(files), None), "continuations": tuple(files[1:])}
        return cls(**values, source=source, program=program)
