"""The search for repeats in a history on disk: how its CPU grows, and what 50 channels cost.

The air is pieces of real footage whose layouts' cells are permuted and negated, one way for each
piece. That keeps their motion and makes them unrelated. A fifth of it is adverts, some of which
air far more often than others. The sound is noise.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stbfilter.daemon.discover import PERIOD_S
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.metadata.sframe import PRESENT, SFRAME
from stbfilter.repeats.catalogue import MotifCatalogue
from stbfilter.repeats.reels import RepeatTally
from stbfilter.repeats.survey import HistorySurvey
from stbfilter.scan.reading import read_file
from tools.bench.row import CACHE, SHARED, Row

CHANNELS, ADVERTS = 50, 400
FOOTAGE_S, PASSES = 600, 3
PASS_S = round(PERIOD_S[1])
SHORT_S = 3 * PASS_S  # of each channel
BEGAN = 1_800_000_000


def footage() -> np.ndarray:
    path = CACHE / "repeats-footage.npy"
    if not path.exists():
        parts: list[np.ndarray] = []
        for video in sorted((SHARED / "data" / "footage").glob("*.mp4")):
            if sum(map(len, parts)) < FOOTAGE_S * S_FRAMES_PER_S:
                parts += [stretch.frames for stretch in read_file(video)]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, np.concatenate([part["description"]["layout"] for part in parts]))
    return np.load(path)


class Station:
    """Makes air for any number of channels, which share their adverts."""

    def __init__(self) -> None:
        self._rng, self._real = np.random.default_rng(0), footage().astype(int) - 128
        self._adverts = [self._piece(self._rng.choice([10, 20, 30])) for _ in range(ADVERTS)]
        self._favour = 1 / np.arange(10, 10 + ADVERTS)

    def air(self, start: float, seconds: int) -> np.ndarray:
        count, parts = seconds * S_FRAMES_PER_S, []
        for part in self._schedule():
            parts.append(part)
            if sum(map(len, parts)) >= count:
                break
        frames = np.concatenate(parts, dtype=SFRAME)[:count]
        frames["time_s"] = start + np.arange(count) / S_FRAMES_PER_S
        return frames

    def _schedule(self) -> Iterator[np.ndarray]:
        chances = self._favour / self._favour.sum()
        while True:
            for _ in range(self._rng.integers(1, 20)):
                yield self._piece(30)
            for number in self._rng.choice(ADVERTS, 5, replace=False, p=chances):
                yield self._adverts[number]

    def _piece(self, seconds: int) -> np.ndarray:
        rng, frames = self._rng, np.zeros(seconds * S_FRAMES_PER_S, SFRAME)
        cells = self._real[rng.integers(len(self._real) - len(frames)) :][: len(frames)]
        description = frames["description"]
        description["layout"] = cells[:, rng.permutation(128)] * rng.choice([-1, 1], 128) + 128
        description["sound"] = rng.integers(1, 2**32, description["sound"].shape)
        frames["present"] = PRESENT["layout"] | PRESENT["sound"]
        return frames


class Trial:
    """A history, and a survey that keeps up with it."""

    def __init__(self, folder: Path, station: Station) -> None:
        history, self._station, self._now = History(folder), station, BEGAN
        self._writers = [HistoryWriter(history, str(number)) for number in range(CHANNELS)]
        self._catalogue, self.tally = MotifCatalogue(), RepeatTally()
        self._survey = HistorySurvey(history, self._catalogue, {})

    def cpu_s(self, seconds: int) -> float:
        """To study that much more of every channel."""
        for writer in self._writers:
            writer.write(self._station.air(self._now, seconds))
        self._now += seconds
        began_s = time.process_time()
        for _ in self._survey.study(self._now):
            self.tally.take(self._catalogue.take_news())
        return time.process_time() - began_s


def measure() -> list[Row]:
    station = Station()
    with tempfile.TemporaryDirectory() as folder:
        Trial(Path(folder, "warm"), station).cpu_s(PASS_S)
        short_s = Trial(Path(folder, "short"), station).cpu_s(SHORT_S)
        long = Trial(Path(folder, "long"), station)
        long_s = long.cpu_s(10 * SHORT_S)
        share = sum(long.cpu_s(PASS_S) for _ in range(PASSES)) / (PASSES * PASS_S)
    hours = CHANNELS * SHORT_S / 3600
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{len(long.tally.repeats())} repeats of {ADVERTS} adverts; peak memory {peak_mb:.0f} MB")
    return [
        Row(f"repeats in {10 * hours:g} hours", f"{hours:g} hours", "s", long_s, short_s, 15),
        Row(f"repeats, keeping up with {CHANNELS} channels", "a core", "%", 100 * share, 100, 0.1),
    ]


if __name__ == "__main__":
    print(*measure(), sep="\n")
