"""The folder that a scan records into. It only ever shows whole files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

from stbfilter.engine.cuts import Padding
from stbfilter.scan.airing import ScannedAiring
from stbfilter.storage.names import MAX_FIELD_BYTES, create_new, safe_name


class Staging(NamedTuple):
    """Recordings are written to this folder, and leave it only when they are whole."""

    folder: Path
    padding: Padding

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{uuid4().hex}{suffix}"


@contextmanager
def staging_in(folder: Path, padding: Padding) -> Iterator[Staging]:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".scan-", dir=folder) as name:
        Path(name).chmod(folder.stat().st_mode)  # a cluster's workers may run as another user
        yield Staging(Path(name).absolute(), padding)


def publish(source: Path, airings: list[ScannedAiring], folder: Path | None) -> list[ScannedAiring]:
    """Move the recordings into `folder`, each named after the first airing in it."""
    published: dict[Path, Path] = {}

    def moved(staged: Path, airing: ScannedAiring) -> Path:
        if folder and staged not in published:
            names = (safe_name(text, MAX_FIELD_BYTES) for text in (source.stem, airing.filter))
            stem = "_".join([*names, clock(airing.start_s)[:-2].replace(":", "-")])
            claim, path = create_new(folder, stem, staged.suffix)
            claim.close()
            published[staged] = staged.replace(path)
        return published[staged]

    return [
        replace(
            one,
            source=source,  # a cluster knows it by its absolute path
            recording=one.recording and moved(one.recording, one),
            continuations=tuple(moved(file, one) for file in one.continuations),
        )
        for one in airings
    ]


def clock(time_s: float) -> str:
    """Such as 01:02:03.4."""
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes // 60:02}:{minutes % 60:02}:{tenths / 10:04.1f}"
