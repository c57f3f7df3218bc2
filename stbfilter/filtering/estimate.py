"""What a pivoted stream will cost to filter, before any filter is known.

This is Falchi's "Performance estimation". Its queries are frames of the stream itself, which is
the worst case. It is for one pivot and for each query on its own, without the index.
"""

import math
from statistics import NormalDist

import numpy as np

from stbfilter.descriptors.distance import distances, points_of
from stbfilter.descriptors.metrics import METRICS, UNITS
from stbfilter.filtering.measure import Measure

_QUERIES = 100  # the paper's m
_SAMPLED_PIVOTS = 300


def pivot_rate(frames: np.ndarray, name: str) -> float | None:
    """The share of S-frames that are pivots of a descriptor; None if no frame names one."""
    frames = _with_pivots(frames, [name])
    return float(_elections(frames, name).mean()) if len(frames) else None


def estimated_cost(frames: np.ndarray, measure: Measure) -> float | None:
    """rho: the pivots' share, plus the chance that neither test decides one of the other frames."""
    weights = {name: w / UNITS[name] for name, w in measure.weights.items() if w}
    frames = _with_pivots(frames, list(weights))
    if len(frames) < 2:
        return None
    elections = {name: _elections(frames, name) for name in weights}
    moments = _spread(np.flatnonzero(np.any(list(elections.values()), axis=0)), _SAMPLED_PIVOTS)
    queries = points_of(frames["description"][_spread(np.arange(len(frames)), _QUERIES)])
    to_queries, to_frames = np.zeros((len(queries), len(moments))), np.zeros(len(frames))
    for name, weight in weights.items():
        current = np.flatnonzero(elections[name])[np.cumsum(elections[name]) - 1]
        pivots = points_of(frames["description"][current[moments]])
        to_queries += weight * np.array([distances(name, query, pivots) for query in queries])
        to_frames += weight * frames["pivot_distance"][:, METRICS.index(name), 0]
    mu_qp, sigma_qp = to_queries.mean(), to_queries.std(axis=1).mean()
    mu_fp, sigma_fp = to_frames.mean(), to_frames.std()
    sigma = max(math.hypot(sigma_qp, sigma_fp), 1e-9)
    lower, upper = NormalDist(mu_qp - mu_fp, sigma), NormalDist(mu_qp + mu_fp, sigma)
    undecided = lower.cdf(measure.radius) - upper.cdf(measure.radius)
    pivot_share = float(np.mean(list(elections.values())))
    return pivot_share + (1 - pivot_share) * undecided


def _with_pivots(frames: np.ndarray, names: list[str]) -> np.ndarray:
    counts = frames["pivot_count"][:, [METRICS.index(name) for name in names]]
    return frames.take(np.flatnonzero(counts.all(axis=1)))


def _elections(frames: np.ndarray, name: str) -> np.ndarray:
    """Where the newest pivot changes. That counts a pivot whose own frame was lost, too."""
    return np.diff(frames["pivot_name"][:, METRICS.index(name), 0], prepend=-1) != 0


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: math.ceil(len(values) / most)]
