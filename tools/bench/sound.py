"""Sound: decoding it, matching ten times the filters, and what a close look costs."""

import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from stbfilter import api
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher, warm_up
from stbfilter.scan import transport
from stbfilter.scan.reading import read_file
from tools.accuracy import campaigns
from tools.bench.row import CACHE, Row
from tools.load.material import ffmpeg
from tools.sound_material import pieces, sound_filters

SEED = 21
CODECS = {"tv-0": "AAC", "tv-1": "MP2", "tv-2": "AC-3 5.1"}


def measure() -> list[Row]:
    warm_up()
    folder = campaigns(SEED)
    filters = sound_filters(2000, 15)
    # None of the filters airs, as is so nearly all the time.
    filters = [each for each in filters if " +1 " not in each.name][:1000]
    air = [piece.frames() for piece in pieces() if piece.form == "+1"]
    rows = [
        Row(
            f"1,000 sounds, {batch} S-frames a call",
            "100 sounds",
            "us a frame",
            *(_matching_us(FilterSet(filters[:count]), air, batch) for count in (1000, 100)),
            2,
        )
        for batch in (5, 500)
    ]
    for name, codec in CODECS.items():
        rows.append(Row(f"sound in {codec}", "a core", "%", _decoding(folder, name), 100, 0.002))
    print(f"one close look, at 640x360: {_look_s(folder / 'tv-0.ts', folder / 'spots'):.2f} s")
    return rows


def _matching_us(filters: FilterSet, air: list[np.ndarray], batch: int) -> float:
    started_s = time.process_time()
    for frames in air:
        matcher = Matcher(filters)
        for start in range(0, len(frames), batch):
            matcher.feed(frames[start : start + batch])
    return (time.process_time() - started_s) * 1e6 / sum(map(len, air))


def _decoding(folder: Path, name: str) -> float:
    """Per cent of a core to make the S-frames of a channel's sound alone."""
    path = CACHE / f"sound-of-{name}.ts"
    ffmpeg("-i", folder / f"{name}.ts", "-vn", "-c:a", "copy", path)
    costs = []
    for _ in range(2):
        started_s = time.process_time()
        frames = np.concatenate([each.frames["time_s"] for each in read_file(path, FilterSet())])
        costs.append(100 * (time.process_time() - started_s) / frames[-1])
    return min(costs)


def _look_s(channel: Path, spots: Path) -> float:
    """The median CPU time."""
    costs_s, look_closely = [], transport.look_closely

    def timed(*arguments: object) -> object:
        started_s, verdict = time.process_time(), look_closely(*arguments)
        costs_s.append(time.process_time() - started_s)
        return verdict

    with patch.object(transport, "look_closely", timed):
        api.scan(channel, clips=spots)
    return float(np.median(costs_s))


if __name__ == "__main__":
    print(*measure(), sep="\n")
