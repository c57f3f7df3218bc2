import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.alignment.aligner import Aligner, Library
from stbfilter.alignment.smith_waterman import Scoring, best_score
from stbfilter.alignment.track import Sequence
from stbfilter.alignment.tree import Tree

SCORING = Scoring(1700.0)


def vectors(seed, count=100):
    return np.random.default_rng(seed).integers(96, 160, (count, 128), np.uint8)


def slow_score(stream, frames):
    """Equation 1 with this project's gap costs, on a full table."""
    table = np.zeros((len(stream) + 1, len(frames) + 2))
    for i, vector in enumerate(stream.astype(int), 1):
        for j, frame in enumerate(frames, 2):
            gain = max(1 - np.abs(vector - frame).sum() / SCORING.limit, -SCORING.mismatch)
            above = table[i - 1]
            slip = max(above[j - 2], above[j]) - SCORING.drift
            source = max(above[j - 1], slip, above[: j - 2].max(initial=0) - SCORING.cut)
            table[i, j] = max(0, source + gain, above[j] - SCORING.insertion)
    return table.max()


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(1, 12)), min_size=1, max_size=5))
def test_smith_waterman_equals_the_full_table(pieces):
    steps = np.random.default_rng(0).integers(-8, 9, (40, 128))
    pool = (128 + steps.cumsum(0)).clip(0, 255).astype(np.uint8)
    stream = np.concatenate([pool[start : start + length] for start, length in pieces])
    score = best_score(stream, pool[:30, None].copy(), -1000, 1000, SCORING)
    assert score == pytest.approx(slow_score(stream, pool[:30]), abs=1e-3)


LIBRARY = Library(5, 1600, Tree.empty(128), {}).updated(
    {n: Sequence(vectors(n)[:, None], np.ones(100), SCORING, 12) for n in range(6)}
)


def closed(stream, batch, exhaustive=False):
    aligner, found = Aligner(LIBRARY, exhaustive), []
    blank, times_s = np.zeros(len(stream), bool), np.arange(len(stream)) / 5
    for start in range(0, len(stream), batch):
        part = slice(start, start + batch)
        found += aligner.feed(stream[part], blank[part], times_s[part])
    return sorted((number, each) for number, each in [*found, *aligner.flush()] if each.closed)


PIECES = st.lists(
    st.tuples(st.integers(0, 8), st.integers(0, 80), st.integers(4, 100)), min_size=1, max_size=8
)


def stream_of(pieces):
    return np.concatenate([vectors(seed)[start : start + length] for seed, start, length in pieces])


@given(PIECES, st.integers(1, 40))
def test_batches_make_no_difference(pieces, batch):
    assert closed(stream_of(pieces), batch) == closed(stream_of(pieces), 10_000)


@given(PIECES)
def test_the_fast_path_finds_what_the_full_alignment_finds(pieces):
    pieces = [(n, start, max(length, 15)) for n, (_, start, length) in enumerate(pieces)]
    fast = closed(stream_of(pieces), 50)
    assert fast == closed(stream_of(pieces), 50, exhaustive=True)
    assert [(n, each.first) for n, each in fast] == [(n, start) for n, start, _ in pieces[:6]]


def test_a_track_is_dropped_soon_after_its_airing():
    aligner = Aligner(LIBRARY)
    stream = np.concatenate([vectors(1), vectors(50, 200)])
    assert list(aligner.feed(stream, np.zeros(300, bool), np.arange(300) / 5))[-1][1].closed
    assert not aligner._tracks
