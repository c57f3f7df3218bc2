"""False alarms by sound: `python -m tools.sound_alarms`.

Every piece of `sound_material` is watched for filters cut from all the others. A filter's own
passage is left out, and so is its own piece of music, which repeats itself. The speech holds some
recorded sentences twice; a match whose waveform is the filter's is one of those, and is right.
"""

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S, SAMPLES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from tools.sound_material import Piece, pieces, samples_of, sound_filters

FILTERS = 1200
SAME_WAVE = 0.7  # correlation


def is_own(airing: Airing, piece: Piece) -> bool:
    file, form, start_s = airing.filter.split()
    if file.startswith("music"):
        return file == piece.file
    is_same_time = abs(airing.start_s - airing.clip_start_s - float(start_s)) < 1
    return (file, form) == (piece.file, piece.form) and is_same_time


def is_repeat(airing: Airing, piece: Piece) -> bool:
    file, form, start_s = airing.filter.split()
    heard = samples_of(piece.file, piece.form)[round(airing.start_s * SAMPLES_PER_S) :]
    own = samples_of(file, form)[round((float(start_s) + airing.clip_start_s) * SAMPLES_PER_S) :]
    count = min(round((airing.end_s - airing.start_s) * SAMPLES_PER_S), len(heard), len(own))
    heard, own = heard[:count], own[:count]
    products = np.fft.irfft(np.fft.rfft(heard) * np.fft.rfft(own).conj())
    return products.max() > SAME_WAVE * np.linalg.norm(heard) * np.linalg.norm(own)


def watch(seconds: float) -> None:
    filters = sound_filters(FILTERS, seconds)
    indexed, alarms, found, clip_hours = FilterSet(filters), [], set(), 0.0
    for piece in pieces():
        matcher, frames = Matcher(indexed), piece.frames()
        airings = [each for each in matcher.feed(frames) + matcher.flush() if each.final]
        alarms += [(piece, each) for each in airings if not is_own(each, piece)]
        found |= {each.filter for each in airings if is_own(each, piece)}
        others = [
            f for f in filters if not (piece.file.startswith("music") and piece.file in f.name)
        ]
        clip_hours += len(others) * len(frames) / S_FRAMES_PER_S / 3600
    false = [(piece, each) for piece, each in alarms if not is_repeat(each, piece)]
    print(
        f"{len(filters)} sounds of {seconds:g} s: {len(false)} false alarms in {clip_hours:,.0f} "
        f"clip-hours; {len(found)} were found in their own place, and "
        f"{len(alarms) - len(false)} where their recording is repeated"
    )
    for piece, alarm in false:
        when = f"{alarm.start_s:.1f} to {alarm.end_s:.1f} s"
        print(f"  {alarm.filter} in {piece.file} {piece.form}, {when}, score {alarm.score:.2f}")


if __name__ == "__main__":
    watch(15)
    watch(3)
