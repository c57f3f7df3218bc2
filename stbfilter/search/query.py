"""Yeh and Cheng's two tasks: which videos are copies of a query, and which share parts of it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stbfilter.alignment.aligner import BATCH
from stbfilter.alignment.diagonals import Diagonals
from stbfilter.alignment.pyramid import Pyramid
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.clips import Claimer, Clips
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipExample, ClipFilter
from stbfilter.filtering.measure import Sensitivity
from stbfilter.search.frames import by_programme
from stbfilter.search.index import Index

TOP_RANKED = 10  # videos that are aligned for their pyramid match alone, as in the paper
COPY_SHARE = 0.8  # of each of two videos
CUT_S = 2  # an alignment that skips more of the query is two stretches


@dataclass(frozen=True)
class Match:
    """One programme of a video, and all that it shares with the query."""

    video: Path
    program: int
    """Its number in a transport stream, or else 0."""
    is_multiplex: bool
    duration_s: float
    query_duration_s: float
    traces: list[list[Airing]]
    """For each alignment, every report of it as it grew; the last is the whole of it."""

    @cached_property
    def stretches(self) -> list[Airing]:
        return [stretch for trace in self.traces for stretch in _between_cuts(trace)]

    @property
    def score(self) -> float:
        lengths_s = [each.end_s - each.start_s for each in self.stretches]
        return float(np.average([each.score for each in self.stretches], weights=lengths_s))

    @property
    def coverage(self) -> float:
        """The share of the video that is also in the query."""
        return _length([(each.start_s, each.end_s) for each in self.stretches]) / self.duration_s

    @property
    def query_coverage(self) -> float:
        spans = [(each.clip_start_s or 0, each.clip_end_s or 0) for each in self.stretches]
        uncut = sum(trace[-1].coverage or 0 for trace in self.traces)
        return min(_length(spans) / self.query_duration_s, uncut)

    @property
    def is_copy(self) -> bool:
        return min(self.coverage, self.query_coverage) >= COPY_SHARE


def search(query: ClipExample, index: Index, sensitivity: Sensitivity) -> list[Match]:
    """Copies first, then the videos that share the most."""
    clips = Clips("layout").updated([ClipFilter("query", query, sensitivity)])
    matches = []
    for number in _candidates(query, index):
        video = index.videos[number]
        programmes = by_programme(index.frames(video))
        for program, frames in programmes.items():
            if traces := _traces(clips, frames):
                durations_s = float(frames["time_s"][-1]) + 1 / S_FRAMES_PER_S, query.duration_s
                matches.append(Match(video, program, len(programmes) > 1, *durations_s, traces))
    return sorted(matches, key=lambda m: (not m.is_copy, -round(m.query_coverage, 1), -m.score))


def _traces(clips: Clips, frames: np.ndarray) -> list[list[Airing]]:
    events = Claimer(clips, "", itertools.count(), exhaustive=False)
    traces: defaultdict[int, list[Airing]] = defaultdict(list)
    claims = events.align(frames["layout"], frames["flat"], frames["time_s"])
    for claim in claims + events.flush():
        if claim.confirmed:
            traces[claim.key].append(claim.as_airing())
    return [*traces.values()]


def _candidates(query: ClipExample, index: Index) -> list[int]:
    """The videos that rank best as whole copies, and any that has a diagonal with the query."""
    rows = np.flatnonzero(~query.flat)
    found = set(Pyramid(index.tree).top(query.frames[rows, 0], TOP_RANKED).tolist())
    ticks = rows * S_FRAMES_PER_S // CLIP_FRAMES_PER_S
    _, views, size = query.frames.shape
    diagonals, radius = Diagonals(), index.library.radius
    for start in range(0, len(rows), BATCH // views):
        batch = slice(start, start + BATCH // views)
        dots = index.tree.dots(query.frames[rows[batch]].reshape(-1, size), radius)
        # A row is then a tick of the library, with every view of the query's frames in it.
        first = ticks[start]
        dots["row"] = ticks[batch][dots["row"] // views] - first
        span = np.arange(first, ticks[batch][-1] + 1)
        dots = dots[~np.isin(dots["sequence"], list(found))]
        found.update(diagonals.follow(dots, span, int(first), radius)["sequence"].tolist())
    return sorted(found)


def _between_cuts(trace: list[Airing]) -> Iterator[Airing]:
    """Reports come about once a second, so a cut is placed no better than that."""
    rest = trace[-1]
    for before, after in itertools.pairwise(trace):
        resumes_s = (after.clip_end_s or 0) - (after.end_s - before.end_s)
        is_inside = rest.start_s < before.end_s < rest.end_s
        left_s = before.clip_end_s or 0
        first_s, last_s = rest.clip_start_s or 0, rest.clip_end_s or 0
        if is_inside and first_s < left_s < resumes_s - CUT_S < last_s:
            yield replace(rest, end_s=before.end_s, clip_end_s=left_s)
            rest = replace(rest, start_s=before.end_s, clip_start_s=resumes_s)
    yield rest


def _length(spans: list[tuple[float, float]]) -> float:
    """Of the union of the spans."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
