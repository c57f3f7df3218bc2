"""What each tenth of a second of an example looks and sounds like, as far as leaders go."""

from collections import deque

import numpy as np
from PIL import Image

from stbfilter.descriptors.blank import looks_blank
from stbfilter.descriptors.catalog import SAMPLES_PER_S, Picture
from stbfilter.engine.examples import CLIP_FRAMES_PER_S

TICKS_PER_S = CLIP_FRAMES_PER_S
TICK_SAMPLES = SAMPLES_PER_S // TICKS_PER_S

SIGHT = np.dtype(
    [
        ("black", "?"),
        ("bars", "?"),
        ("held", "?"),  # the very frame of the last tick, as in a GIF or at a variable frame rate
        # The others are shares of the picture.
        ("plain", "f4"),  # of one even shade
        ("step", "f4"),  # changed since the last tick
        ("jump", "f4"),  # changed starkly since the last tick, as lettering does
        ("drift", "f4"),  # changed since a second ago
    ]
)
SOUND = np.dtype([("power", "f4"), ("pitch_hz", "f4"), ("purity", "f4")])
"""Purity is the share of the power that lies at the pitch."""

# In grey levels of a picture at half size.
_BLACK, _EVEN, _CHANGED, _STARK, _STRIPED = 20, 1, 8, 32, 20
_PITCH_BINS = 4  # on each side, of 10 Hz
_TAPER = np.hanning(TICK_SAMPLES).astype(np.float32)


class SightCues:
    """Gives the SIGHT of each picture of a series."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=TICKS_PER_S)

    def of(self, picture: Picture, is_held: bool = False) -> tuple[bool | float, ...]:
        grey = np.asarray(Image.fromarray(picture.rgb).convert("L").reduce(2), np.int16)
        recent = self._recent or [grey]
        step, drift = np.abs(grey - recent[-1]), np.abs(grey - recent[0])
        self._recent.append(grey)
        slope = np.abs(grey[2:, 2:] - grey[2:, :-2]) + np.abs(grey[2:, 2:] - grey[:-2, 2:])
        plain = _share(slope <= _EVEN)
        is_dark = grey.max() <= _BLACK
        is_striped = plain > 0.5 and grey[len(grey) // 3].std() > _STRIPED
        return (
            bool(is_dark and np.ptp(grey) <= _CHANGED),
            bool(is_striped and looks_blank(picture)),
            is_held,
            plain,
            _share(step > _CHANGED),
            _share(step > _STARK),
            _share(drift > _CHANGED),
        )


def sound_cues(samples: np.ndarray) -> np.ndarray:
    """The SOUND of each TICK_SAMPLES mono samples."""
    ticks = samples.reshape(-1, TICK_SAMPLES)
    spectra = np.abs(np.fft.rfft(ticks * _TAPER)) ** 2
    peaks = spectra.argmax(1)
    is_near = np.abs(np.arange(spectra.shape[1]) - peaks[:, None]) <= _PITCH_BINS
    cues = np.zeros(len(ticks), SOUND)
    cues["power"], cues["pitch_hz"] = ticks.var(1), peaks * TICKS_PER_S
    cues["purity"] = (spectra * is_near).sum(1) / (spectra.sum(1) + 1e-20)
    return cues


def _share(mask: np.ndarray) -> float:
    return np.count_nonzero(mask) / mask.size
