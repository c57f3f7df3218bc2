"""Described examples, and the filters made from them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stbfilter.filtering.measure import Measure, Sensitivity

ClipDescriptor = Literal["layout", "markov"]

CLIP_FRAMES_PER_S = 10
"""Twice the S-frame rate, so that a clip's frame is near an S-frame at any phase."""
CLIP_WORDS_PER_S = 100
"""Four times a broadcast's rate, so that one phase always fits."""


@dataclass(frozen=True, eq=False)
class PictureExample:
    """One picture."""

    views: np.ndarray
    """DESCRIPTION records: the picture itself, then the same with other layouts."""
    file: str | None = None
    """Where a close look finds the picture."""


@dataclass(frozen=True, eq=False)
class ClipExample:
    """A stretch of pictures, of sound, or of both."""

    digest: str
    """The same for the same file, descriptor and in and out points."""
    descriptor: ClipDescriptor
    frames: np.ndarray
    """uint8, of shape (frames, views, size), at CLIP_FRAMES_PER_S. Empty for mere sound."""
    flat: np.ndarray
    words: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))
    """The sound's fingerprint, at CLIP_WORDS_PER_S from the same start. Empty if it has none."""
    file: str | None = None
    """Where a close look finds the pictures."""
    in_s: float = 0.0
    """Where it starts in that file, from the first picture: a master's leader is left out."""

    @property
    def duration_s(self) -> float:
        return len(self.frames) / CLIP_FRAMES_PER_S or len(self.words) / CLIP_WORDS_PER_S


class _OnChannels:
    """A filter that may be limited to some channels."""

    channels: frozenset[str] | None

    def watches(self, channel: str) -> bool:
        return self.channels is None or channel in self.channels


@dataclass(frozen=True)
class PictureFilter(_OnChannels):
    """Looks for a picture, frame by frame."""

    name: str
    example: PictureExample
    measure: Measure
    channels: frozenset[str] | None = None


@dataclass(frozen=True)
class ClipFilter(_OnChannels):
    """Looks for a clip or a sound, by alignment."""

    name: str
    example: ClipExample
    sensitivity: Sensitivity = "normal"
    channels: frozenset[str] | None = None
    independent: bool = False
    """It does not compete with other filters for an airing."""


Filter = PictureFilter | ClipFilter
