"""Comparing the sound of two stretches that are already aligned. Each has a row of words a tick."""

import numpy as np

from stbfilter.descriptors.catalog import NO_SOUND, WORDS_PER_S, WORDS_PER_S_FRAME

# Shares of bits that differ. Two broadcasts' words lie up to 20 ms apart, which adds to them.
SOUND_LIMIT, CLOSE_SOUND, OTHER_SOUND = 0.36, 0.27, 0.42
LIP_SYNC_WORDS = round(0.7 * WORDS_PER_S)
LEAST_HEARD_WORDS = 2 * WORDS_PER_S
LEAST_GAIN = 0.1 * WORDS_PER_S  # a second of sound that is well within the limit
_WORD_BITS = 32


def sound_error(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """The share of bits that differ at the best lip-sync. None if either is all but silent."""
    errors, heard = _compared(ours, theirs)
    counts = heard.sum(1)
    return float((errors.sum(1) / counts).min()) if counts.min() >= LEAST_HEARD_WORDS else None


def sound_goes_on(ours: np.ndarray, theirs: np.ndarray, known: int) -> int:
    """For how many more moments the sound stays the same, if it is in the `known` first ones."""
    errors, heard = _compared(ours, theirs)
    end = known * WORDS_PER_S_FRAME
    counts = heard[:, :end].sum(1)
    means = errors[:, :end].sum(1) / np.maximum(counts, 1)
    if counts.min() < LEAST_HEARD_WORDS / 2 or means.min() > CLOSE_SOUND:
        return 0
    best = means.argmin()
    gains = np.cumsum(np.append(0, (SOUND_LIMIT * heard[best] - errors[best])[end:]))
    return int(gains.argmax()) // WORDS_PER_S_FRAME if gains.max() >= LEAST_GAIN else 0


def _compared(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By shift and word: the share of bits that differ, and whether both had sound."""
    size = min(len(ours), len(theirs))
    words = ours[:size].ravel()
    padded = np.pad(theirs[:size].ravel(), LIP_SYNC_WORDS)
    shifted = np.lib.stride_tricks.sliding_window_view(padded, len(words))
    heard = (shifted != NO_SOUND) & (words != NO_SOUND)
    return np.bitwise_count(shifted ^ words) * heard / _WORD_BITS, heard
