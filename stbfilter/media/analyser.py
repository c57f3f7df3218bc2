"""The one path from coded video to S-frames: head-end, plain channels and `scan` all use it."""

from collections.abc import Iterable

import numpy as np

from stbfilter.descriptors.catalog import Picture
from stbfilter.descriptors.describe import describe
from stbfilter.media.sampler import Sampler


class Analyser:
    """Analyses one video stream, whose type is among `sampler.CODECS`. Damage never raises."""

    def __init__(self, stream_type: int) -> None:
        self._sampler = Sampler(stream_type)

    @property
    def errors(self) -> int:
        """Coded pictures that could not be decoded."""
        return self._sampler.errors

    def feed(self, payload: bytes, pts: int | None) -> list[tuple[int, np.void]]:
        """Take one PES payload and its 33-bit PTS; give the PTS and description of S-frames."""
        return _described(self._sampler.feed(payload, pts))

    def flush(self) -> list[tuple[int, np.void]]:
        """Give what the decoder still holds. Call it at the end, and where input was dropped."""
        return _described(self._sampler.flush())


def _described(pictures: Iterable[tuple[int, Picture]]) -> list[tuple[int, np.void]]:
    return [(pts, describe(picture)) for pts, picture in pictures]
