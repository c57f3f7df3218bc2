"""Matching picture filters, beside a flat L1 search by faiss over the same vectors.

Filters are frames of the shared footage. The stream is either that same footage, where every
frame passes about one filter in a hundred, or videos that no filter was taken from.
"""

import time
from collections.abc import Callable, Iterator

import faiss
import numpy as np

from stbfilter.descriptors.distance import points_of
from stbfilter.descriptors.edge_histogram import USED_SIZE
from stbfilter.descriptors.metrics import UNITS
from stbfilter.filtering.index import FilterIndex, Query
from stbfilter.filtering.measure import Measure, preset
from stbfilter.filtering.stream import StreamFilter
from tools.bench.row import Row
from tools.described import Footage, annotated, footage

FILTERS = 10_000
PEER_FRAMES = 100  # a flat search takes the same time whatever the frames


def measure() -> list[Row]:
    faiss.omp_set_num_threads(1)
    source = footage()
    held_out = _held_out(source)
    streams = {
        "watched footage": (annotated(source.descriptions), True),
        "other footage": (annotated(source.descriptions[held_out]), ~held_out),
    }
    rows = []
    for match in ("similar", "copy"):
        for origin, (frames, among) in streams.items():
            queries = source.queries(source.examples(FILTERS, among), preset(match))
            rows += _rows(f"`{match}` filters from {origin}", queries, frames)
    return rows


def _held_out(source: Footage) -> np.ndarray:
    """Whole videos, chosen at random, for as long as enough frames are left to be filters."""
    held = np.zeros(len(source.sources), bool)
    for name in np.random.default_rng(0).permutation(np.unique(source.sources)):
        more = held | (source.sources == name)
        if (~more & ~source.descriptions["flat"]).sum() >= FILTERS:
            held = more
    return held


def _rows(what: str, queries: list[Query], frames: np.ndarray) -> Iterator[Row]:
    many, few = FilterIndex(queries), FilterIndex(queries[: FILTERS // 10])
    batched = _us_a_frame(lambda: StreamFilter(many).feed(frames), frames)
    work, unit = f"{FILTERS:,} {what}", "us a frame"
    yield Row(work, "faiss `IndexFlat`", unit, batched, _peer_us(queries, frames), 1 / 25)
    fewer = _us_a_frame(lambda: StreamFilter(few).feed(frames), frames)
    yield Row(work, "a tenth of the filters", unit, batched, fewer, 3)
    live = (_us_a_frame(lambda index=index: _live(index, frames), frames) for index in (many, few))
    yield Row(f"{work}, a frame a call", "a tenth of the filters", unit, *live, 3)


def _live(index: FilterIndex, frames: np.ndarray) -> None:
    stream = StreamFilter(index)
    for i in range(len(frames)):
        stream.feed(frames[i : i + 1])


def _peer_us(queries: list[Query], frames: np.ndarray) -> float:
    """The faster of faiss's range search and its search for only the nearest vector."""
    chosen = queries[0][1]
    vectors = np.concatenate([_weighted(views, chosen) for views, _ in queries])
    index = faiss.IndexFlat(vectors.shape[1], faiss.METRIC_L1)
    index.add(vectors)
    sample = _weighted(frames["description"][:: len(frames) // PEER_FRAMES], chosen)
    return min(
        _us_a_frame(lambda: index.range_search(sample, chosen.radius), sample),
        _us_a_frame(lambda: index.search(sample, 1), sample),
    )


def _weighted(descriptions: np.ndarray, chosen: Measure) -> np.ndarray:
    """Vectors whose plain L1 distance is the measure's."""
    points = points_of(descriptions)
    parts = [points[name][:, :USED_SIZE] * (w / UNITS[name]) for name, w in chosen.weights.items()]
    return np.hstack(parts, dtype=np.float32)


def _us_a_frame(work: Callable[[], object], frames: np.ndarray) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / len(frames) * 1e6


if __name__ == "__main__":
    print(*measure(), sep="\n")
