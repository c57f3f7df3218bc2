"""Yeh and Cheng's shape retrieval (section 4.4): `python -m tools.shapes [--queries N]`.

A contour is a closed sequence of shape contexts, aligned with the product's own code. The
bull's-eye score is the share of a query's 20 classmates among its 40 best matches.
"""

import argparse
import time

import numpy as np

from stbfilter.alignment.diagonals import Diagonals
from stbfilter.alignment.pyramid import Pyramid
from stbfilter.alignment.smith_waterman import Scoring, best_score
from stbfilter.alignment.tree import Tree, entries_of
from tools.bench.row import SHARED

POINTS, RINGS, SECTORS = 100, 5, 12
CANDIDATES, BULLS_EYE = 140, 40
SCORING = Scoring(limit=1400.0, mismatch=0.5, drift=0.3, insertion=0.3, cut=np.inf)
PHRASE = (0, 8, 16, 24)
DOT_RADIUS, MARGIN, HELPERS = 3200, 16, 8


def shape_contexts(contour: np.ndarray) -> np.ndarray:
    """Log-polar histograms, turned with the tangent, as square roots padded to 64 bytes."""
    points = contour[:, 0] + 1j * contour[:, 1]
    if (points.conj() * np.roll(points, -1)).imag.sum() < 0:
        points = points[::-1]
    tangents = np.roll(points, -2) - np.roll(points, 2)
    offsets = (points - points[:, None]) * np.exp(-1j * np.angle(tangents))[:, None]
    radii = np.abs(offsets) / np.abs(offsets).mean()
    rings = np.digitize(radii, np.geomspace(0.125, 2, RINGS)[:-1])
    sectors = (np.angle(offsets) / (2 * np.pi) * SECTORS + 0.5) % SECTORS
    bins = rings * SECTORS + sectors.astype(int) % SECTORS
    counts = [np.bincount(np.delete(row, i), minlength=64) for i, row in enumerate(bins)]
    return (255 * np.sqrt(np.array(counts) / POINTS)).round().astype(np.uint8)


def phrases(contexts: np.ndarray) -> np.ndarray:
    """What the tree indexes: each context with a few that follow, so that their order counts."""
    return np.hstack([np.roll(contexts, -step, 0) for step in PHRASE])


class Shapes:
    def __init__(self, contexts: list[np.ndarray]) -> None:
        # Twice round, since an alignment may start anywhere on a closed contour.
        self.loops = [np.concatenate([each, each])[:, None] for each in contexts]
        self.words, flat = [phrases(each) for each in contexts], np.zeros(POINTS, bool)
        entries = [entries_of(n, words[:, None], flat, 0) for n, words in enumerate(self.words)]
        self.tree = Tree.empty(64 * len(PHRASE)).updated(entries, ())
        self.pyramid = Pyramid(self.tree)

    def exhaustive(self, query: np.ndarray) -> np.ndarray:
        return np.array(
            [best_score(query, loop, -POINTS, 2 * POINTS, SCORING) for loop in self.loops]
        )

    def fast(self, query: np.ndarray) -> np.ndarray:
        """Half the candidates are those most like the query. Its best matches among them then
        help to choose the rest, which brings in classmates that are posed differently."""
        words, scores = phrases(query), np.zeros(len(self.loops))
        likeness, dots = self.pyramid.scores(words), self.tree.dots(words, DOT_RADIUS)
        first = np.argsort(-likeness)[: CANDIDATES // 2]
        self._align(query, first, dots, scores)
        for shape in np.argsort(-scores)[:HELPERS]:
            likeness += 2 / HELPERS * self.pyramid.scores(self.words[shape])
        likeness[first] = -1
        self._align(query, np.argsort(-likeness)[: CANDIDATES // 2], dots, scores)
        return scores

    def _align(
        self, query: np.ndarray, candidates: np.ndarray, dots: np.ndarray, scores: np.ndarray
    ) -> None:
        """Round each candidate's best diagonal or, if it has none, in full."""
        dots = dots[np.isin(dots["sequence"], candidates)]
        diagonals = Diagonals().follow(dots, np.arange(POINTS), 0, DOT_RADIUS)
        ranked = diagonals[np.argsort(diagonals["score"])]
        best = dict(
            zip(ranked["sequence"].tolist(), (ranked["low"] % POINTS).tolist(), strict=True)
        )
        for shape in candidates.tolist():
            low, high = -POINTS, 2 * POINTS
            if shape in best:
                low, high = best[shape] - MARGIN, best[shape] + MARGIN
            scores[shape] = best_score(query, self.loops[shape], low, high, SCORING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=280, help="spread over the 1,400 shapes")
    count = parser.parse_args().queries
    data = np.load(SHARED / "data" / "shapes" / "ce-shape-1-b.npz")
    labels, contours = data["labels"], data["contours"].astype(float)
    contexts = [shape_contexts(contour) for contour in contours]
    mirrored = [shape_contexts(contour * [-1, 1]) for contour in contours]
    Shapes(contexts[:CANDIDATES]).fast(contexts[0])  # compiles, outside the timing

    started_s = time.process_time()
    shapes = Shapes(contexts)
    indexing_s = (time.process_time() - started_s) * count / len(labels)
    costs_s = []
    for method, cost_s in ((shapes.fast, indexing_s), (shapes.exhaustive, 0)):
        started_s, found = time.process_time(), 0
        for query in np.linspace(0, len(labels) - 1, count).round().astype(int):
            scores = np.maximum(method(contexts[query]), method(mirrored[query]))
            found += (labels[np.argsort(-scores)[:BULLS_EYE]] == labels[query]).sum()
        costs_s.append(cost_s + time.process_time() - started_s)
        print(f"{method.__name__}: bull's-eye {found / count / 20:.2%} in {costs_s[-1]:.1f} s")
    print(f"speed-up: {costs_s[1] / costs_s[0]:.1f}")


if __name__ == "__main__":
    main()
