"""The S-frames of any file, and what filters find in them."""

from collections.abc import Callable, Hashable, Iterator
from itertools import islice, pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.coded import Described
from stbfilter.engine.cuts import Padding, Piece
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.errors import StbfilterError
from stbfilter.media.analyser import FrameAnalyser
from stbfilter.media.closelook import look_in_file
from stbfilter.media.containers import MediaFile, open_media
from stbfilter.media.video import Heard, timed_frames, undecodable_error
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import SFRAME
from stbfilter.scan.transport import read_programmes
from stbfilter.ts.clock import PTS_HZ

Advance = Callable[[float], None]
"""Told of each further share of a source that is done. The shares add up to about 1."""

_BATCH_FRAMES = 2 * S_FRAMES_PER_S
_HELD_S = 60


class FileStretch(NamedTuple):
    """The next stretch of one programme of a file."""

    programme: Hashable
    """The same throughout a programme. None unless the file is read as a transport stream."""
    number: int | None
    frames: np.ndarray
    """SFRAMEs."""
    airings: list[tuple[Airing, int | None]]
    """Those that have ended, each with the key of the recording that holds it."""
    pieces: list[Piece]


def read_file(
    path: Path,
    filters: FilterSet | None = None,
    padding: Padding | None = None,
    advance: Advance = lambda share: None,
    may_skim: bool = False,
) -> Iterator[FileStretch]:
    """Only a transport stream is recorded here, and only if there is a `padding`.

    Without filters, the S-frames may hold nothing but their layout. Raises StbfilterError.
    """
    try:
        is_read = False
        for channel, update in read_programmes(path, filters, padding, advance, may_skim):
            is_read = True
            ended = [(a.airing, a.cut and a.cut.key) for a in update.airings if a.airing.final]
            yield FileStretch(channel, channel.number, update.frames, ended, update.pieces)
        if not is_read:
            yield from _decoded(path, filters, advance)
    except (OSError, av.FFmpegError) as error:
        raise StbfilterError(f"cannot read {path}: {error.strerror}") from error


def _decoded(path: Path, filters: FilterSet | None, advance: Advance) -> Iterator[FileStretch]:
    annotator, matcher, done_s = Annotator(), filters and Matcher(filters, can_look=True), None

    def stretch(frames: np.ndarray, airings: list[Airing]) -> FileStretch:
        while matcher and (looks := matcher.looks()):
            for look in looks:
                airings += matcher.settle(look.key, look_in_file(look, path))
        return FileStretch(None, None, frames, [(one, None) for one in airings if one.final], [])

    with open_media(path) as media:
        descriptors = filters.descriptors if filters else frozenset()
        if media.video and "sound" not in descriptors:
            media = media._replace(audio=None)
        described = _described(media, path, descriptors)
        while batch := list(islice(described, _BATCH_FRAMES)):
            rows = [annotator.sframe(d.description, d.pts / PTS_HZ, d.present) for d in batch]
            frames = np.concatenate(rows, dtype=SFRAME)
            yield stretch(frames, matcher.feed(frames) if matcher else [])
            before_s, done_s = done_s or 0, batch[-1].pts / PTS_HZ
            advance((done_s - before_s) / media.duration_s if media.duration_s else 0)
    if done_s is None:
        raise undecodable_error(path)
    if matcher:
        yield stretch(np.zeros(0, SFRAME), matcher.flush())


def _described(media: MediaFile, path: Path, descriptors: frozenset[str]) -> Iterator[Described]:
    analyser = FrameAnalyser(bool(media.video), bool(media.audio), descriptors)
    for each in timed_frames(media, path):
        if isinstance(each, Heard):
            yield from analyser.sound(each.frame, each.time_s)
            continue
        # A frame may be held for hours, and its S-frames must not all be made at once.
        starts_s = [each.time_s, *range(ceil(each.time_s) + _HELD_S, int(each.end_s), _HELD_S)]
        for start_s, end_s in pairwise([*starts_s, each.end_s]):
            yield from analyser.picture(each.frame, start_s, end_s, each.pixel_aspect)
    yield from analyser.finish()
