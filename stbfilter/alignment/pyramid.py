"""Ranking candidates by pyramid match over the levels of the vocabulary tree."""

import numpy as np

from stbfilter.alignment.tree import Tree


class Pyramid:
    """Each sequence as a histogram of its frames over the tree's nodes."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._parents = tree.parents()
        self.sequences, columns = np.unique(tree.entries["sequence"], return_inverse=True)
        frames = tree.entries["last"] - tree.entries["first"] + 1
        self._sizes = np.bincount(columns, frames)
        nodes, origins = self._ancestry(tree.leaves())
        width = max(len(self.sequences), 1)
        pairs, inverse = np.unique(nodes * width + columns[origins], return_inverse=True)
        self._counts = np.bincount(inverse, frames[origins])
        self._columns = pairs % width
        self._starts = np.searchsorted(pairs // width, np.arange(len(self._parents) + 1))
        # A match is worth more the rarer its node is, and twice as much for each level down.
        # Each node adds what its parent has not.
        depths = np.bincount(self._ancestry(np.arange(len(self._parents)))[1])
        held = np.maximum(np.bincount(nodes, frames[origins], len(self._parents)), 1)
        held[0] = max(frames.sum(), 1)
        self._weights = np.log(held[self._parents] / held) * 2.0**depths

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """The weighted histogram intersection with each of `sequences`, normalised by size."""
        nodes, counts = np.unique(
            self._ancestry(self._tree.quantise(vectors))[0], return_counts=True
        )
        lengths = self._starts[nodes + 1] - self._starts[nodes]
        at = np.arange(lengths.sum()) + np.repeat(
            self._starts[nodes + 1] - lengths.cumsum(), lengths
        )
        shared = np.minimum(self._counts[at], np.repeat(counts, lengths))
        shared = shared * np.repeat(self._weights[nodes], lengths)
        totals = np.bincount(self._columns[at], shared, len(self.sequences))
        return totals / np.sqrt(self._sizes * len(vectors))

    def top(self, vectors: np.ndarray, count: int) -> np.ndarray:
        """The sequences most like these vectors, best first."""
        return self.sequences[np.argsort(-self.scores(vectors), kind="stable")[:count]]

    def _ancestry(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every node below the root on the way to these leaves, and the leaf that it leads to."""
        levels = [(leaves.astype(np.int64), np.arange(len(leaves)))]
        while len((last := levels[-1])[0]):
            above = self._parents[last[0]]
            levels.append((above[above > 0], last[1][above > 0]))
        nodes, origins = zip(*levels, strict=True)
        return np.concatenate(nodes), np.concatenate(origins)
