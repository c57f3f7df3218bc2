"""The folder that a scan records into. It only ever shows whole files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stbfilter.engine.cuts import Padding
from stbfilter.scan.hit import Hit, Staging
from stbfilter.storage.names import MAX_FIELD_BYTES, create_new, safe_name


@contextmanager
def staging_in(folder: Path, padding: Padding) -> Iterator[Staging]:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".scan-", dir=folder) as name:
        Path(name).chmod(folder.stat().st_mode)  # a cluster's workers may run as another user
        yield Staging(Path(name).absolute(), padding)


def publish(source: Path, hits: list[Hit], folder: Path) -> list[Hit]:
    """Move the hits' recordings into `folder`, each named after the first hit in it."""
    published: dict[Path | None, Path | None] = {None: None}
    for hit in hits:
        if hit.recording and hit.recording not in published:
            names = (safe_name(text, MAX_FIELD_BYTES) for text in (source.stem, hit.airing.filter))
            stem = "_".join([*names, clock(hit.airing.start_s)[:-2].replace(":", "-")])
            claim, path = create_new(folder, stem, hit.recording.suffix)
            claim.close()
            published[hit.recording] = hit.recording.replace(path)
    return [hit._replace(recording=published[hit.recording]) for hit in hits]


def clock(time_s: float) -> str:
    """Such as 01:02:03.4."""
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes // 60:02}:{minutes % 60:02}:{tenths / 10:04.1f}"
