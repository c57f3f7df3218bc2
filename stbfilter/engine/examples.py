"""Described examples, and the filters made from them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from stbfilter.filtering.measure import Measure, Sensitivity

ClipDescriptor = Literal["layout", "markov"]

CLIP_FRAMES_PER_S = 10
"""Twice the S-frame rate, so that a clip's frame is near an S-frame at any phase."""


@dataclass(frozen=True, eq=False)
class PictureExample:
    views: np.ndarray
    """DESCRIPTION records: the picture itself, then the same with other layouts."""


@dataclass(frozen=True, eq=False)
class ClipExample:
    digest: str
    """The same for the same file and descriptor."""
    descriptor: ClipDescriptor
    frames: np.ndarray
    """uint8, of shape (frames, views, size), at CLIP_FRAMES_PER_S."""
    flat: np.ndarray

    @property
    def duration_s(self) -> float:
        return len(self.frames) / CLIP_FRAMES_PER_S


class _OnChannels:
    channels: frozenset[str] | None

    def watches(self, channel: str) -> bool:
        return self.channels is None or channel in self.channels


@dataclass(frozen=True)
class PictureFilter(_OnChannels):
    name: str
    example: PictureExample
    measure: Measure
    channels: frozenset[str] | None = None


@dataclass(frozen=True)
class ClipFilter(_OnChannels):
    name: str
    example: ClipExample
    sensitivity: Sensitivity = "normal"
    channels: frozenset[str] | None = None


Filter = PictureFilter | ClipFilter
