"""Haitsma and Kalker's look-up table: from words of sound to the places where examples have them.

It gives the dots of sound, as the vocabulary tree gives those of pictures. A frame of sound is the
five words that an S-frame carries, so a sequence has one for each of its words.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stbfilter.alignment.tree import DOT, MAX_DOTS
from stbfilter.descriptors.catalog import NO_SOUND, WORDS_PER_S_FRAME
from stbfilter.descriptors.simd import count_bits
from stbfilter.jit import as_int, inlined, kernel

STRIDE = 4  # a sequence's words from one word of a frame to the next
FRAME_BYTES = 4 * WORDS_PER_S_FRAME
# Few words come through a broadcast with all their bits. So each is listed under its low bands and
# under its high bands, and either is enough to find it.
KEY_BITS, KEY_SHIFTS = 20, (0, 12)
MAX_PLACES = 96  # tried for one key; a key that is commoner says nothing
_SPAN = STRIDE * (WORDS_PER_S_FRAME - 1)


def frames_of(words: np.ndarray) -> np.ndarray:
    """The uint8 frames, shaped (words, 1, FRAME_BYTES), that begin at each word."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(words, (0, _SPAN)), _SPAN + 1)
    return windows[:, None, ::STRIDE].copy().view(np.uint8)


@dataclass(frozen=True)
class WordTable:
    """The words of every sequence, end to end, and where each key occurs among them."""

    words: np.ndarray
    numbers: np.ndarray
    """Of the sequences, in their order in `words`."""
    firsts: np.ndarray
    """Where each of them begins."""
    starts: np.ndarray
    """The places of the keys in bucket b are `places[starts[b] : starts[b + 1]]`."""
    places: np.ndarray

    @classmethod
    def of(cls, sequences: Mapping[int, np.ndarray]) -> WordTable:
        """From each sequence's frames, by its number."""
        gap = np.zeros(_SPAN, np.uint32)
        own = [frames.view(np.uint32)[:, 0, 0] for frames in sequences.values()]
        words = np.concatenate([gap, *(part for each in own for part in (each, gap))])
        firsts = np.cumsum([_SPAN, *(len(each) + _SPAN for each in own)])[:-1]
        starts = np.zeros((1 << len(words).bit_length()) + 1, np.int32)
        places = _sort_places(words, starts) if own else starts[:0]
        return cls(words, np.array([*sequences], np.int32), firsts, starts, places)

    def dots(self, vectors: np.ndarray, radius: int) -> np.ndarray:
        """The frames within `radius` bits of these that share a key with them, in order of row."""
        table = self.words, self.numbers, self.firsts, self.starts, self.places
        return _dots(table, vectors.view(np.uint32), radius)


@inlined
def _bucket(word: int, shift: int, starts: np.ndarray) -> int:
    """One key of a word, spread over the buckets by Fibonacci hashing."""
    key = (as_int(word) >> shift & (1 << KEY_BITS) - 1) | shift << KEY_BITS
    return (key * 0x9E3779B1 & 0xFFFFFFFF) * (len(starts) - 1) >> 32


@kernel
def _sort_places(words: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The places of the words that have sound, sorted by bucket. Fills `starts`, which is zeros."""
    for word in words:
        for shift in KEY_SHIFTS:
            starts[_bucket(word, shift, starts)] += word != NO_SOUND
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    places = np.empty(starts[-1], np.int32)
    for place in range(len(words)):
        for shift in KEY_SHIFTS:
            if words[place] != NO_SOUND:
                bucket = _bucket(words[place], shift, starts)
                starts[bucket] -= 1
                places[starts[bucket]] = place
    return places


@kernel
def _dots(table: tuple[np.ndarray, ...], frames: np.ndarray, radius: int) -> np.ndarray:
    """The DOTs of a stream's frames, which are uint32 and shaped (rows, WORDS_PER_S_FRAME)."""
    words, numbers, firsts, starts, places = table
    dots, count = np.empty(len(frames) * MAX_DOTS, DOT), 0
    for row in range(len(frames)):
        limit = count + MAX_DOTS
        for k in range(WORDS_PER_S_FRAME):
            for shift in KEY_SHIFTS:
                bucket = _bucket(frames[row, k], shift, starts)
                low, high = starts[bucket], starts[bucket + 1]
                if frames[row, k] == NO_SOUND or high - low > MAX_PLACES:
                    continue
                for place in places[low:high]:
                    first, distance = place - k * STRIDE, 0
                    for i in range(WORDS_PER_S_FRAME):
                        distance += count_bits(words[first + i * STRIDE] ^ frames[row, i])
                    if distance <= radius and count < limit:
                        owner, dot = np.searchsorted(firsts, place, "right") - 1, dots[count]
                        dot["row"], dot["distance"], dot["sequence"] = row, distance, numbers[owner]
                        dot["first"] = dot["last"] = first - firsts[owner]
                        count += 1
    return dots[:count]
