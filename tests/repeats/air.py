"""Made-up air: S-frames of shots and sound, with no video behind them."""

import numpy as np

from stbfilter.descriptors.catalog import LAYOUT_NORM
from stbfilter.metadata.sframe import PRESENT, SFRAME

fresh = np.random.default_rng(0)


def join(*parts):
    return np.concatenate(parts, dtype=SFRAME)


def shots(seconds, shot_s=2.0, motion=0.25, rng=fresh):
    """Pictures and sound that nothing else has."""
    count, size = round(seconds * 5), round(shot_s * 5)
    starts = rng.normal(size=(count // size + 1, 1, 128))
    cells = (starts + motion * rng.normal(size=(len(starts), size, 128)).cumsum(1)).reshape(-1, 128)
    cells *= LAYOUT_NORM / np.abs(cells).sum(1, keepdims=True)
    frames = np.zeros(count, SFRAME)
    frames["present"] = PRESENT["layout"]
    frames["description"]["layout"] = cells[:count].round().clip(-127, 127) + 128
    return dubbed(frames, rng)


def dubbed(frames, rng=fresh):
    frames = join(frames)
    frames["present"] |= PRESENT["sound"]
    frames["description"]["sound"] = rng.integers(1, 2**32, (len(frames), 5))
    return frames


def still(seconds):
    return shots(seconds, seconds + 1, motion=0)


def black(seconds):
    frames = np.zeros(round(seconds * 5), SFRAME)
    frames["present"], frames["description"]["flat"] = PRESENT["layout"], True
    return frames


def radio(seconds):
    return dubbed(np.zeros(round(seconds * 5), SFRAME))


def aired(*parts, start_s=0.0):
    """One after another, through a noisy channel. A number is that many seconds of programme."""
    frames = join(*(shots(part) if np.isscalar(part) else part for part in parts))
    frames["time_s"] = start_s + np.arange(len(frames)) / 5
    description = frames["description"]
    noise = fresh.integers(-2, 3, description["layout"].shape)
    description["layout"] = (description["layout"] + noise).clip(0, 255)
    flips = np.packbits(fresh.random((len(frames), 160)) < 0.06, axis=1).view(np.uint32)
    description["sound"] ^= flips * (description["sound"] != 0)
    return frames
