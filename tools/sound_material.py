"""Hours of real speech and music, as a channel's S-frames and as sound filters.

The shared folder has 63 minutes. Played at five speeds, forwards and backwards, that is 10.5 hours:
a change of speed by a tenth moves every band, so the words of each form are unrelated to the rest.
"""

import pickle
import subprocess
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import SAMPLES_PER_S, WORDS_PER_S, WORDS_PER_S_FRAME
from stbfilter.descriptors.sound import words_at
from stbfilter.engine.examples import CLIP_WORDS_PER_S, ClipExample, ClipFilter
from stbfilter.media.examples import REVISION
from stbfilter.metadata.sframe import PRESENT, SFRAME
from tools.accuracy import SOUND
from tools.bench.row import CACHE

SPEEDS = (0.8, 0.9, 1, 1.11, 1.25)


class Piece(NamedTuple):
    file: str
    form: str
    words: np.ndarray
    """At the rate of an example."""

    def frames(self) -> np.ndarray:
        words = self.words[:: CLIP_WORDS_PER_S // WORDS_PER_S]
        frames = np.zeros(len(words) // WORDS_PER_S_FRAME, SFRAME)
        frames["time_s"] = np.arange(len(frames)) * WORDS_PER_S_FRAME / WORDS_PER_S
        frames["description"]["sound"].flat, frames["present"] = words, PRESENT["sound"]
        return frames


@lru_cache(1)
def samples_of(file: str, form: str) -> np.ndarray:
    """A form is a speed, which is negative for backwards."""
    raw = "-ac", "1", "-ar", str(round(SAMPLES_PER_S / abs(float(form)))), "-f", "f32le", "-"
    data = subprocess.check_output(["ffmpeg", "-v", "error", "-i", SOUND / f"{file}.opus", *raw])
    return np.frombuffer(data, np.float32)[:: -1 if float(form) < 0 else 1]


@cache
def pieces() -> list[Piece]:
    path = CACHE / f"sound-{REVISION}.pickle"
    if not path.exists():
        made = []
        for file in sorted(SOUND.glob("*.opus")):
            for form in (f"{speed * way:+}" for speed in SPEEDS for way in (1, -1)):
                samples = samples_of(file.stem, form)
                moments = np.arange(0, len(samples), SAMPLES_PER_S // CLIP_WORDS_PER_S)
                parts = np.array_split(moments, 1 + len(moments) // 8000)
                made.append(
                    (file.stem, form, np.concatenate([words_at(samples, p) for p in parts]))
                )
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(made))
    return [Piece(*each) for each in pickle.loads(path.read_bytes())]


def sound_filters(count: int, seconds: float) -> list[ClipFilter]:
    """Each is named by its file, form and start, in a fixed random order."""
    length = round(seconds * CLIP_WORDS_PER_S)
    places = [(p, at) for p in pieces() for at in range(0, len(p.words) - length, length)]
    filters, nothing = [], (np.zeros((0, 1, 128), np.uint8), np.zeros(0, bool))
    for number in np.random.default_rng(0).permutation(len(places))[:count]:
        piece, at = places[number]
        name = f"{piece.file} {piece.form} {at / CLIP_WORDS_PER_S:g}"
        example = ClipExample(name, "layout", *nothing, piece.words[at : at + length])
        filters.append(ClipFilter(name, example, independent=True))
    return filters
