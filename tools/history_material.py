"""A long history with planted airings, made from the 36 minutes of shared footage.

Each copy of the footage has its cells permuted and negated, and its words masked, in a way of its
own. That keeps its motion and makes it unrelated. Every record is written, but packing every body
would take hours and 30 GB. So a body is packed when a search first reads it, and the rest are holes
in their files. The same search, run again, reads just what it would read of a whole history.
"""

import os
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import LAYOUT_NORM, S_FRAMES_PER_S, WORDS_PER_S_FRAME
from stbfilter.descriptors.layout import NEUTRAL
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, CLIP_WORDS_PER_S, ClipExample, ClipFilter
from stbfilter.history import blocks
from stbfilter.history.blocks import BLOCK_ROWS, CELLS, CODES, KEPT, RECORD, ROWS_PER_CODE
from stbfilter.history.folder import History
from stbfilter.history.segment import BODIES, HEADER, INDEX, SEGMENT_S, HistorySegment
from stbfilter.metadata.sframe import SFRAME
from tools.clip_footage import videos
from tools.sound_material import pieces

START, CLIP_S, DAYS_A_CHANNEL = 1_800_000_000, 30, 20
BLOCK_S = BLOCK_ROWS // S_FRAMES_PER_S
SEGMENT_BLOCKS, COPY_BLOCKS = SEGMENT_S // BLOCK_S, 45
SLOT_BYTES = 20480  # for a body


class Plant(NamedTuple):
    filter: str
    channel: str
    start: float
    frames: np.ndarray


def clips(count: int) -> list[ClipFilter]:
    """Real clips of 30 s with real sound; beyond the footage's length, upside down."""
    frames, flat = map(np.concatenate, zip(*videos(0).values(), *videos(180).values(), strict=True))
    words = np.concatenate([piece.words for piece in pieces() if piece.form == "+1"])
    rows, length = CLIP_S * CLIP_FRAMES_PER_S, CLIP_S * CLIP_WORDS_PER_S
    parts = [slice(at, at + rows) for at in range(0, len(frames) - rows, rows)]
    parts = [part for part in parts if flat[part].mean() < 0.2][:count]
    examples = (
        ClipExample(f"clip {n}", "layout", frames[p], flat[p], words[n * length :][:length])
        for n, p in enumerate(parts)
    )
    return [ClipFilter(example.digest, example) for example in examples]


def footage() -> np.ndarray:
    """The S-frames that are copied."""
    layouts, flat = map(np.concatenate, zip(*videos(0).values(), strict=True))
    frames = np.zeros(COPY_BLOCKS * BLOCK_ROWS, SFRAME)
    rows = np.arange(len(frames)) * (CLIP_FRAMES_PER_S // S_FRAMES_PER_S) % len(flat)
    words = np.concatenate([piece.words[::4] for piece in pieces() if piece.form == "+1"])
    frames["time_s"], frames["present"] = np.arange(len(frames)) / S_FRAMES_PER_S, KEPT
    description = frames["description"]
    description["layout"], description["flat"] = layouts[rows, 0], flat[rows]
    description["sound"] = np.resize(words, description["sound"].shape)
    return frames


def altered(example: ClipExample, random: np.random.Generator) -> np.ndarray:
    """An airing: in any view, up to 4% faster or slower, with lasting and passing errors.

    Those move a layout by up to 0.45 of its norm. A third have other sound, and a fifth are
    extracts of 5 s. Of the sound's bits, 4 to 16% are wrong.
    """
    speed = random.uniform(0.96, 1.04) if random.random() < 0.3 else 1
    first_s, length_s = (random.uniform(0, 24), 5) if random.random() < 0.2 else (0, CLIP_S - 0.3)
    clip_s = first_s + random.uniform(0, 0.2) + np.arange(0, length_s, speed / S_FRAMES_PER_S)
    rows = np.rint(clip_s * CLIP_FRAMES_PER_S).astype(int).clip(0, len(example.flat) - 1)
    cells = example.frames[rows, random.integers(example.frames.shape[1])].astype(float) - NEUTRAL
    errors = 0.9 * random.normal(size=CELLS) + 0.44 * random.normal(size=cells.shape)
    cells += errors * random.uniform(0.1, 0.45) * LAYOUT_NORM / np.abs(errors).sum(1).mean()
    cells *= LAYOUT_NORM / np.abs(cells).sum(1, keepdims=True)
    frames = np.zeros(len(rows), SFRAME)
    description, frames["present"] = frames["description"], KEPT
    description["layout"], description["flat"] = (cells + NEUTRAL).clip(1, 255), example.flat[rows]
    places = np.rint(clip_s * CLIP_WORDS_PER_S).astype(int)[:, None]
    words = example.words.take(places + 4 * np.arange(WORDS_PER_S_FRAME), mode="clip")
    share = 0.5 if random.random() < 1 / 3 else random.uniform(0.04, 0.16)
    wrong = np.packbits(random.random((*words.shape, 32)) < share, axis=-1).view(np.uint32)[..., 0]
    description["sound"] = (words ^ wrong) * (words != 0)
    return frames


class MadeHistory(History):
    """Packs the bodies that are read through it."""

    def __init__(self, path: Path, days: int, planted: list[ClipFilter]) -> None:
        super().__init__(path)
        self._footage, random = footage(), np.random.default_rng(0)
        segments = []
        for number in range(days * 86400 // SEGMENT_S):
            channel, nth = divmod(number, DAYS_A_CHANNEL * 86400 // SEGMENT_S)
            start_ms = (START + nth * SEGMENT_S) * 1000
            segments.append(self.segment_at(f"channel {channel}", start_ms, str(number)))
        self._write_records(segments)
        self.plants: list[Plant] = []
        apart = 4  # blocks
        places = random.choice(len(segments) * (SEGMENT_BLOCKS // apart), len(planted), False)
        for definition, place in zip(planted, places.tolist(), strict=True):
            number, nth = divmod(place, SEGMENT_BLOCKS // apart)
            segment, row = segments[number], int(random.integers(BLOCK_ROWS))
            frames, start = altered(definition.example, random), nth * apart * BLOCK_S
            start += segment.start_utc + row / S_FRAMES_PER_S
            self.plants.append(Plant(definition.name, segment.channel, start, frames))
            for block in (nth * apart, nth * apart + 1):
                self._pack(segment, block, frames, row - (block - nth * apart) * BLOCK_ROWS)

    def frames(self, channel: str, start_utc: float = -inf, end_utc: float = inf) -> np.ndarray:
        for segment in self.segments(channel, start_utc, end_utc):
            first, last = segment.spans(records := segment.records())
            is_due = (last >= start_utc) & (first < end_utc) & (records["step"] == 0)
            for block in np.flatnonzero(is_due).tolist():
                self._pack(segment, block, self._footage[:0], 0)
        return super().frames(channel, start_utc, end_utc)

    def _write_records(self, segments: list[HistorySegment]) -> None:
        coded = self._footage["description"][::ROWS_PER_CODE]
        layouts, is_seen = coded["layout"].T, ~coded["flat"]
        bits = np.concatenate([layouts > NEUTRAL, layouts < NEUTRAL]) * is_seen.astype(np.uint8)
        weights = (1 << np.arange(8, dtype=np.uint8))[:, None]
        words = coded["sound"].reshape(COPY_BLOCKS, CODES, -1).copy()
        records = np.zeros(SEGMENT_BLOCKS, RECORD)
        records["first_ms"] = np.arange(SEGMENT_BLOCKS) * BLOCK_S * 1000
        records["last_ms"] = records["first_ms"] + (BLOCK_ROWS - 1) * 1000 // S_FRAMES_PER_S
        records["offset"], records["size"] = np.arange(SEGMENT_BLOCKS) * SLOT_BYTES, 1
        records["rows"], records["some"], records["all"] = BLOCK_ROWS, KEPT, KEPT
        for segment in segments:
            for copy, part in enumerate(records.reshape(-1, COPY_BLOCKS)):
                order, is_negated, mask = _scrambling(segment, copy)
                chosen = bits[order + CELLS * is_negated].reshape(-1, 8, len(coded))
                signs = np.bitwise_or.reduce(chosen * weights, axis=1).T.copy().view("<u8")
                part["signs"] = signs.reshape(COPY_BLOCKS, CODES, 2).transpose(0, 2, 1)
                part["words"] = (words ^ mask) * (words != 0)
            blocks.seal(records)
            segment.path(INDEX).write_bytes(HEADER + records.tobytes())
            segment.path(BODIES).touch()
            os.truncate(segment.path(BODIES), SEGMENT_BLOCKS * SLOT_BYTES)

    def _pack(self, segment: HistorySegment, block: int, plant: np.ndarray, row: int) -> None:
        """`plant` begins at that row of the block, which may lie before it."""
        copy, nth = divmod(block, COPY_BLOCKS)
        order, is_negated, mask = _scrambling(segment, copy)
        frames = self._footage[nth * BLOCK_ROWS :][:BLOCK_ROWS].copy()
        layouts, words = frames["description"]["layout"], frames["description"]["sound"]
        layouts[:] = np.where(is_negated, -layouts[:, order], layouts[:, order])
        words[:] = (words ^ mask) * (words != 0)
        plant = plant[max(-row, 0) :][: BLOCK_ROWS - max(row, 0)]
        frames[max(row, 0) :][: len(plant)] = plant
        times_ms = (block * BLOCK_ROWS + np.arange(BLOCK_ROWS)) * 1000 // S_FRAMES_PER_S
        record, body = blocks.pack(frames, times_ms, block * SLOT_BYTES)
        places = (
            (INDEX, len(HEADER) + block * len(record), record),
            (BODIES, block * SLOT_BYTES, body),
        )
        for suffix, offset, data in places:
            with segment.path(suffix).open("r+b") as file:
                file.seek(offset)
                file.write(data)


def _scrambling(segment: HistorySegment, copy: int) -> tuple[np.ndarray, np.ndarray, np.uint32]:
    random = np.random.default_rng([int(segment.tag), copy])
    return (
        random.permutation(CELLS),
        random.random(CELLS) < 0.5,
        random.integers(1 << 32, dtype="u4"),
    )
