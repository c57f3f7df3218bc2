"""Scanning one file, of whatever kind."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.descriptors.describe import describe
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.errors import StbfilterError
from stbfilter.media.video import probe, read_pictures
from stbfilter.metadata.annotator import Annotator
from stbfilter.scan.hit import Advance, Hit, Staging
from stbfilter.scan.remux import copy_stretches
from stbfilter.scan.transport import watch_programmes

_BATCH_FRAMES = 2 * S_FRAMES_PER_S


def scan_source(
    path: Path,
    filters: FilterSet,
    staging: Staging | None = None,
    advance: Advance = lambda share: None,
) -> list[Hit]:
    """Every event in a file, in order of time. Raises StbfilterError if it cannot be scanned."""
    try:
        if watches := watch_programmes(path, lambda: Matcher(filters), staging, advance):
            hits = [hit for watch in watches for hit in watch.hits]
        else:
            hits = _scan_video(path, filters, advance)
            if hits and staging:
                hits = _recorded(path, hits, staging)
    except (OSError, av.FFmpegError) as error:
        work = "scan and record" if staging else "scan"
        raise StbfilterError(f"cannot {work} {path}: {error.strerror}") from error
    # Pictures of an open group can be shown before the first that was sent.
    hits = [h._replace(airing=replace(h.airing, start_s=max(h.airing.start_s, 0.0))) for h in hits]
    return sorted(hits, key=lambda hit: (hit.airing.start_s, hit.airing.filter, hit.program or 0))


def _scan_video(path: Path, filters: FilterSet, advance: Advance) -> list[Hit]:
    annotator, matcher, duration_s = Annotator(), Matcher(filters), probe(path).duration_s
    pictures = read_pictures(path, S_FRAMES_PER_S)
    frames = (annotator.sframe(describe(picture), time_s) for time_s, picture in pictures)
    airings, done_s = [], 0.0
    while batch := list(islice(frames, _BATCH_FRAMES)):
        found = matcher.feed(np.concatenate(batch, dtype=batch[0].dtype))
        airings += [airing for airing in found if airing.final]
        before_s, done_s = done_s, batch[-1]["time_s"].item()
        advance((done_s - before_s) / duration_s if duration_s else 0)
    return [Hit(airing) for airing in airings + matcher.flush() if airing.final]


def _recorded(path: Path, hits: list[Hit], staging: Staging) -> list[Hit]:
    """Record the padded hits; those that then overlap share a file."""
    hits = sorted(hits, key=lambda hit: hit.airing.start_s)
    stretches: list[tuple[float, float]] = []
    indexes = []
    for hit in hits:
        start_s = hit.airing.start_s - staging.padding.before_s
        end_s = hit.airing.end_s + staging.padding.after_s
        if stretches and start_s <= stretches[-1][1]:
            start_s, earlier_end_s = stretches.pop()
            end_s = max(end_s, earlier_end_s)
        indexes.append(len(stretches))
        stretches.append((start_s, end_s))
    paths = copy_stretches(path, stretches, staging)
    return [hit._replace(recording=paths[index]) for hit, index in zip(hits, indexes, strict=True)]
