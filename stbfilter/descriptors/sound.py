"""Haitsma and Kalker's sound fingerprint: a word of 32 bits for a moment of sound.

A bit says whether the step in energy from one band to the next has grown in the last 80 ms.
Loudness, tone controls and coding hardly change that.
"""

import numpy as np

from stbfilter.descriptors.catalog import NO_SOUND, SAMPLES_PER_S

WINDOW, LAG = 2048, 640  # samples: 256 ms and 80 ms
REACH = (WINDOW + LAG) // 2
"""How many samples a word depends on, on each side of its moment."""

_TAPER = np.hanning(WINDOW).astype(np.float32)
_EDGES = np.round(np.geomspace(300, 3000, 34) * WINDOW / SAMPLES_PER_S).astype(np.intp)
_FULL_SCALE = (WINDOW / 4) ** 2  # the energy of a sine wave of amplitude 1
_SILENCE = _FULL_SCALE * 10**-6.0
_FLOOR = 10**-5.0  # of a moment's energy; fainter bands hold only the codec's noise
_STEADY = 0.02  # the mean change in log energy below which a sound is a tone


def words_at(samples: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The uint32 word at each index of mono float32 samples, which are silent beyond their ends.

    Silence and steady tones give NO_SOUND.
    """
    starts, rows = np.unique([moments, moments + LAG], return_inverse=True)
    padded = np.pad(samples, (REACH, REACH + 1))
    windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[starts]
    spectra = np.fft.rfft(windows * _TAPER)[:, : _EDGES[-1]]
    bands = np.add.reduceat(spectra.real**2 + spectra.imag**2, _EDGES[:-1], axis=1)
    totals = bands.sum(1, keepdims=True)
    levels = np.log(bands + _FLOOR * totals + _FLOOR * _SILENCE)
    earlier, later = rows.reshape(2, -1)
    rises = levels[later] - levels[earlier]
    words = np.packbits(rises[:, :-1] > rises[:, 1:], axis=1).view(">u4")[:, 0].astype(np.uint32)
    is_silent = np.maximum(totals[earlier, 0], totals[later, 0]) < _SILENCE
    words[is_silent | (np.abs(rises).mean(1) < _STEADY)] = NO_SOUND
    return words
