"""The first test: which blocks' records have a code that is like some frame of an example.

Signs are looked up by multi-index hashing (Norouzi, Punjani and Fleet, 2012), so the cost hardly
grows with the examples. A code is cut into parts, and any one part finds a probe. A probe is also
listed with its faintest cells turned over, since those are the signs that a broadcast changes.
"""

from collections.abc import Sequence

import numpy as np

from stbfilter.alignment.words import KEY_BITS, KEY_SHIFTS, WordTable, frames_of
from stbfilter.descriptors.catalog import NO_SOUND, WORDS_PER_S_FRAME
from stbfilter.descriptors.layout import NEUTRAL
from stbfilter.descriptors.simd import count_bits
from stbfilter.engine.examples import (
    CLIP_FRAMES_PER_S,
    CLIP_WORDS_PER_S,
    ClipExample,
    ClipFilter,
    Filter,
)
from stbfilter.engine.sounds import Soundtrack
from stbfilter.history.blocks import CELLS, CODES, RECORD, signs_of
from stbfilter.jit import as_int, inlined, kernel

RADII = {"strict": 20, "normal": 23, "loose": 27}
"""In bits. A copy is mostly within 4, the worst that still matches near 20, and chance near 64."""
PARTS, TURNED = 6, 3
SAME_PROBE = 6  # bits within which a frame needs no probe beside the one before
LEAST_PICTURES_S, LEAST_SOUND_S = 2.0, 6.0  # that an example needs, at one code a second
FAINT, MOST_FAINT = 2, CELLS // 3  # a cell's size, and how many such make the signs mere noise

SOUND_RADIUS = 44  # of a frame's 160 bits
ECHO_S, ECHO_SLIP_S = 6, 0.35  # sound must be heard again within that time, and in step

_PART_OF_CELL = np.arange(CELLS) % PARTS  # neighbours are alike, so they go to different parts
_MASKS = signs_of(np.where(np.arange(PARTS)[:, None] == _PART_OF_CELL, 255, 0))
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_MARKS_PER_BUCKET = 5  # as a power of two; the marks spare most look-ups their bucket
_KEY_MASK = (1 << KEY_BITS) - 1
_WIDEST = max(RADII.values())


def can_sift(definition: Filter) -> bool:
    """Whether one code a second is enough to notice its airings."""
    if not isinstance(definition, ClipFilter):
        return False
    example = definition.example
    if not len(example.frames):
        return bool(np.count_nonzero(example.words) >= LEAST_SOUND_S * CLIP_WORDS_PER_S)
    faint = (np.abs(example.frames[:, 0].astype(int) - NEUTRAL) <= FAINT).sum(1)
    return bool(
        (~example.flat & (faint <= MOST_FAINT)).sum() >= LEAST_PICTURES_S * CLIP_FRAMES_PER_S
    )


class Sieve:
    """Some clip and sound filters, indexed for the first test."""

    def __init__(self, filters: Sequence[ClipFilter]) -> None:
        self._signs = _sign_table(filters)
        words = {
            number: each.example.words
            for number, each in enumerate(filters)
            if Soundtrack.can_find(each.example)
        }
        self._words = WordTable.of({number: frames_of(each) for number, each in words.items()})
        heard = np.concatenate([np.zeros(0, np.uint32), *words.values()])
        self._has_sound, heard = bool(words), heard[heard != NO_SOUND]
        keys = np.zeros((len(KEY_SHIFTS), 1 << KEY_BITS), bool)
        for row, shift in zip(keys, KEY_SHIFTS, strict=True):
            row[heard >> shift & _KEY_MASK] = True
        self._keys = np.packbits(keys, axis=1, bitorder="little").view("<u4")

    def passing(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a RECORD's index and the number of a filter that may have aired in its block."""
        found = _seen(records["signs"], self._signs)
        if self._has_sound:
            found = np.concatenate([found, self._heard(records)])
        return found[:, 0], found[:, 1]

    def _heard(self, records: np.ndarray) -> np.ndarray:
        places, frames = _with_known_key(records["words"], self._keys)
        dots = self._words.dots(frames, SOUND_RADIUS)
        return _echoed(places[dots["row"]], dots["sequence"].copy(), dots["first"].copy())


def warm_up() -> None:
    """Compile the kernels, which the first search would otherwise wait for."""
    noise = np.random.default_rng(0).integers(1, 256, (CLIP_WORDS_PER_S * 2, 1, CELLS), np.uint8)
    example = ClipExample("", "layout", noise, noise[:, 0, 0] == 0, noise.view(np.uint32)[:, 0, 0])
    Sieve([ClipFilter("", example)]).passing(np.frombuffer(bytes(2 * RECORD.itemsize), RECORD))


def _sign_table(filters: Sequence[ClipFilter]) -> tuple[np.ndarray, ...]:
    """Marks, where buckets start, their probes, and each probe's code, radius and filter."""
    layouts, owners = [np.zeros((0, CELLS), np.uint8)], [np.zeros(0, np.int32)]
    for number, each in enumerate(filters):
        if len(each.example.frames):
            frames = each.example.frames[~each.example.flat]
            layouts.append(frames[_distinct(signs_of(frames))])
            owners.append(np.full(len(layouts[-1]), number, np.int32))
    cells, owner = np.concatenate(layouts), np.concatenate(owners)
    sizes = np.abs(cells.astype(np.int16) - NEUTRAL)
    faintest = np.stack(
        [part + PARTS * sizes[:, part::PARTS].argsort(1)[:, :TURNED] for part in range(PARTS)], 1
    )
    bits = max((len(cells) * PARTS << TURNED).bit_length(), 8)
    marks, starts = np.zeros(1 << bits, np.uint32), np.zeros((1 << bits) + 1, np.int32)
    codes = signs_of(cells)
    listed = _list_probes(codes, faintest, marks, starts)
    radii = np.array([RADII[each.sensitivity] for each in filters], np.int32)[owner]
    return marks, starts, listed, codes, radii, owner


@inlined
def _distance(one: np.ndarray, low: np.uint64, high: np.uint64) -> int:
    """The Hamming distance from a code, shaped (2), to the one with these halves."""
    return count_bits(one[0] ^ low) + count_bits(one[1] ^ high)


@inlined
def _mark(low: np.uint64, high: np.uint64, part: int, buckets: int) -> int:
    """The hash of one part of a code: its bucket, and below that its mark."""
    mixed = (low & _MASKS[part, 0]) * _MIXERS[0] + (high & _MASKS[part, 1]) * _MIXERS[1]
    mixed = (mixed ^ mixed >> np.uint64(29)) * _MIXERS[0]
    return as_int(mixed >> np.uint64(32)) * buckets >> 32 - _MARKS_PER_BUCKET


@kernel
def _distinct(codes: np.ndarray) -> np.ndarray:
    """Which of a clip's codes, shaped (frames, views, 2), are unlike the latest of those chosen."""
    chosen = np.zeros(codes.shape[:2], np.bool_)
    latest = np.full(codes.shape[1], -1)
    for frame in range(len(codes)):
        for view in range(len(latest)):
            low, high = codes[frame, view, 0], codes[frame, view, 1]
            is_new = True
            for other, at in enumerate(latest):
                is_new &= at < 0 or _distance(codes[at, other], low, high) > SAME_PROBE
            if is_new:
                chosen[frame, view], latest[view] = True, frame
    return chosen


@kernel
def _list_probes(
    codes: np.ndarray, faintest: np.ndarray, marks: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """The probes' numbers, sorted by bucket. Fills `marks` and `starts`, which are zeros.

    `codes` is shaped (probes, 2), and `faintest` has the cells to turn: (probes, PARTS, TURNED).
    """
    listed = np.empty(len(codes) * PARTS << TURNED, np.int32)
    code = np.empty(2, np.uint64)
    for is_counted in (False, True):
        for probe in range(len(codes)):
            for variant in range(PARTS << TURNED):
                part, code[0], code[1] = variant >> TURNED, codes[probe, 0], codes[probe, 1]
                for turn in range(TURNED):
                    cell = faintest[probe, part, turn]
                    code[cell >> 6] ^= np.uint64(variant >> turn & 1) << np.uint64(cell & 63)
                mark = _mark(code[0], code[1], part, len(marks))
                bucket = mark >> _MARKS_PER_BUCKET
                marks[bucket] |= 1 << (mark & 31)
                starts[bucket] += -1 if is_counted else 1
                if is_counted:
                    listed[starts[bucket]] = probe
        for bucket in range(1, 0 if is_counted else len(starts)):
            starts[bucket] += starts[bucket - 1]
    return listed


@kernel
def _seen(signs: np.ndarray, table: tuple[np.ndarray, ...]) -> np.ndarray:
    """(record, filter) for each record, of `signs` (records, 2, CODES), with a code near a probe.

    Each step is done for a whole record with no branch, so that its reads of memory overlap.
    """
    marks, starts, listed, codes, radii, owner = table
    found = [(0, 0)][:0]
    last_record = np.full(owner[-1] + 1 if len(owner) else 0, -1)  # of each filter
    low, high = np.empty(CODES, np.uint64), np.empty(CODES, np.uint64)
    hashes, marked = np.empty(PARTS * CODES, np.int64), np.empty(PARTS * CODES + 1, np.int64)
    ends = np.empty(PARTS * CODES, np.int32)
    for record in range(len(signs)):
        for at in range(CODES):
            low[at], high[at] = signs[record, 0, at], signs[record, 1, at]
        for part in range(PARTS):
            for at in range(CODES):
                hashes[part * CODES + at] = _mark(low[at], high[at], part, len(marks))
        count = 0
        for at in range(len(hashes)):
            marked[count] = at
            count += marks[np.uint64(hashes[at] >> _MARKS_PER_BUCKET)] >> (hashes[at] & 31) & 1
        for each in range(count):
            bucket = hashes[marked[each]] >> _MARKS_PER_BUCKET
            hashes[marked[each]], ends[each] = starts[bucket], starts[bucket + 1]
        for each in range(count):
            at = marked[each] % CODES
            for place in range(hashes[marked[each]], ends[each]):
                probe = listed[place]
                bits = count_bits(codes[probe, 0] ^ low[at]) + count_bits(
                    codes[probe, 1] ^ high[at]
                )
                is_near = bits <= _WIDEST and bits <= radii[probe] and (low[at] | high[at]) != 0
                if is_near and last_record[owner[probe]] != record:
                    last_record[owner[probe]] = record
                    found.append((record, as_int(owner[probe])))
    return _as_pairs(found)


@kernel
def _with_known_key(words: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places and words of the codes that have a key whose bit is set in `keys`.

    `words` is shaped (records, CODES, WORDS_PER_S_FRAME). Places count codes from the first.
    """
    places = np.empty(len(words) * CODES + 1, np.int64)
    count = 0
    for record in range(len(words)):
        for at in range(CODES):
            is_known = 0
            for k in range(WORDS_PER_S_FRAME):
                for row in range(len(KEY_SHIFTS)):
                    key = as_int(words[record, at, k]) >> KEY_SHIFTS[row] & _KEY_MASK
                    is_known |= keys[row, key >> 5] >> (key & 31)
            places[count] = record * CODES + at
            count += is_known & 1
    frames = np.empty((count, WORDS_PER_S_FRAME), np.uint32)
    for row in range(count):
        for k in range(WORDS_PER_S_FRAME):
            frames[row, k] = words[places[row] // CODES, places[row] % CODES, k]
    return places[:count], frames


@kernel
def _echoed(places: np.ndarray, filters: np.ndarray, words: np.ndarray) -> np.ndarray:
    """(record, filter) for each dot of sound that a later one continues.

    The arrays give each dot's code, in order, its filter, and its word in the example.
    """
    found = [(0, 0)][:0]
    for dot in range(len(places)):
        pair = places[dot] // CODES, as_int(filters[dot])
        for later in range(dot + 1, len(places)):
            apart_s = places[later] - places[dot]
            if apart_s > ECHO_S or (len(found) and found[-1] == pair):
                break
            slip_s = abs((words[later] - words[dot]) / CLIP_WORDS_PER_S - apart_s)
            if apart_s and filters[later] == filters[dot] and slip_s <= ECHO_SLIP_S:
                found.append(pair)
    return _as_pairs(found)


@inlined
def _as_pairs(found: list[tuple[int, int]]) -> np.ndarray:
    """The same as an array, shaped (pairs, 2)."""
    pairs = np.empty((len(found), 2), np.int64)
    for row, (record, number) in enumerate(found):
        pairs[row, 0], pairs[row, 1] = record, number
    return pairs
