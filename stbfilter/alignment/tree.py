"""The adaptive vocabulary tree and its inverted files (Yeh and Cheng, 3.2.1).

A leaf splits when it holds too many entries, and a branch is pruned when it holds too few, so
sequences come and go without the tree being clustered again.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from stbfilter.descriptors.distance import sad
from stbfilter.jit import inlined, kernel

BRANCHES = 16
CAPACITY = 96  # entries in a leaf
MAX_DEPTH = 12
BEAM = 8  # branches followed at each level of a look-up
MAX_DOTS = 512  # for one vector
_SAMPLE, _ITERATIONS = 2048, 6  # of k-means

ENTRY = np.dtype([("sequence", "i4"), ("first", "i4"), ("last", "i4")])
"""A run of a sequence's frames that look alike, and so share one vector."""

DOT = np.dtype([("row", "i4"), *ENTRY.descr, ("distance", "i4")])
"""An entry that lies near the vector in one row of a look-up."""

Entries = tuple[np.ndarray, np.ndarray]
"""ENTRY records, and their vectors."""


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. Entries are sorted by leaf, so each inverted file is one slice."""

    centres: np.ndarray
    children: np.ndarray
    """Each node's first child, which its siblings follow; 0 for a leaf."""
    starts: np.ndarray
    """Node n's inverted file is `entries[starts[n] : starts[n + 1]]`."""
    entries: np.ndarray
    vectors: np.ndarray

    @classmethod
    def empty(cls, size: int) -> Tree:
        root = np.zeros((1, size), np.uint8)
        return cls(root, np.zeros(1, "i4"), np.zeros(2, "i4"), np.zeros(0, ENTRY), root[:0])

    def updated(self, added: list[Entries], removed: Collection[int]) -> Tree:
        """A tree with these entries added, and without the entries of the removed sequences."""
        kept = ~np.isin(self.entries["sequence"], list(removed))
        parts = zip((self.entries[kept], self.vectors[kept]), *added, strict=True)
        entries, vectors = map(np.concatenate, parts)
        leaves = np.concatenate([self.leaves()[kept], self.quantise(vectors[kept.sum() :])])
        return _adapt(replace(self, entries=entries, vectors=vectors), leaves)

    def leaves(self) -> np.ndarray:
        """The leaf of each entry."""
        return np.repeat(np.arange(len(self.children), dtype="i4"), np.diff(self.starts))

    def parents(self) -> np.ndarray:
        """The parent of each node, which always has a lower number; the root is its own."""
        branches = np.flatnonzero(self.children)
        return np.concatenate([[0], np.repeat(branches, BRANCHES)])

    def quantise(self, vectors: np.ndarray) -> np.ndarray:
        """The leaf, or visual word, of each vector."""
        return _descend(self.centres, self.children, vectors)

    def dots(self, vectors: np.ndarray, radius: int) -> np.ndarray:
        """The dot plot of these vectors against every sequence, in order of row."""
        return _dots(
            self.centres, self.children, self.starts, self.entries, self.vectors, vectors, radius
        )


def entries_of(sequence: int, frames: np.ndarray, flat: np.ndarray, tolerance: int) -> Entries:
    """The entries that index frames of shape (frames, views, size)."""
    runs = _runs(frames, flat, tolerance)
    entries = np.empty(len(runs), ENTRY)
    entries["sequence"], entries["first"], entries["last"] = sequence, runs[:, 1], runs[:, 2]
    return entries, frames[(runs[:, 1] + runs[:, 2]) // 2, runs[:, 0]]


def _adapt(tree: Tree, leaves: np.ndarray) -> Tree:
    """Number the nodes afresh from the root down, pruning and splitting on the way."""
    members = np.split(
        np.argsort(leaves, kind="stable"),
        np.cumsum(np.bincount(leaves, minlength=len(tree.children)))[:-1],
    )
    for node in np.flatnonzero(tree.children)[::-1]:
        members[node] = np.concatenate(members[tree.children[node] :][:BRANCHES])
    centres, children, files = [tree.centres[:1]], [], []
    nodes = [(tree.children[0], members[0], 0)]
    for child, held, depth in nodes:
        below: list[tuple[int, np.ndarray]] = []
        if child and len(held) > CAPACITY // 2:
            below = [(tree.children[n], members[n]) for n in range(child, child + BRANCHES)]
            centres.append(tree.centres[child : child + BRANCHES])
        elif len(held) > CAPACITY and depth < MAX_DEPTH:
            means, labels = _k_means(tree.vectors, held)
            if labels.min() != labels.max():
                below = [(0, held[labels == label]) for label in range(BRANCHES)]
                centres.append(means)
        children.append(len(nodes) if below else 0)
        files.append(held[:0] if below else held)
        nodes += [(first, part, depth + 1) for first, part in below]
    order = np.concatenate(files)
    starts = np.cumsum([0, *map(len, files)], dtype="i4")
    return Tree(
        np.concatenate(centres),
        np.array(children, "i4"),
        starts,
        tree.entries[order],
        tree.vectors[order],
    )


@inlined
def _nearest(centres: np.ndarray, first: int, vector: np.ndarray) -> int:
    """Which of the BRANCHES centres from `first` on is nearest to a vector."""
    best, least = first, 1 << 30
    for node in range(first, first + BRANCHES):
        distance = sad(centres[node], vector)
        if distance < least:
            best, least = node, distance
    return best


@kernel
def _k_means(vectors: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cluster the rows `held` of (n, size) vectors: BRANCHES centres, and a label for each row."""
    size = vectors.shape[1]
    centres = np.empty((BRANCHES, size), np.uint8)
    for label in range(BRANCHES):
        for i in range(size):
            centres[label, i] = vectors[held[label * len(held) // BRANCHES], i]
    for _ in range(_ITERATIONS):
        sums, counts = np.zeros((BRANCHES, size), np.int32), np.zeros(BRANCHES, np.int32)
        for member in range(0, len(held), 1 + len(held) // _SAMPLE):
            vector = vectors[held[member]]
            label = _nearest(centres, 0, vector)
            counts[label] += 1
            for i in range(size):
                sums[label, i] += vector[i]
        for label in range(BRANCHES):
            for i in range(size if counts[label] else 0):
                centres[label, i] = np.uint8(sums[label, i] / counts[label] + 0.5)
    labels = np.empty(len(held), np.int32)
    for member in range(len(held)):
        labels[member] = _nearest(centres, 0, vectors[held[member]])
    return centres, labels


@kernel
def _descend(centres: np.ndarray, children: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The leaf that each of (n, size) vectors reaches, by the nearest child at every level."""
    leaves = np.zeros(len(vectors), np.int32)
    for row in range(len(vectors)):
        while children[leaves[row]]:
            leaves[row] = _nearest(centres, children[leaves[row]], vectors[row])
    return leaves


@kernel
def _runs(frames: np.ndarray, flat: np.ndarray, tolerance: int) -> np.ndarray:
    """(view, first, last) of each run. A view that repeats the first one needs no entry."""
    runs = np.empty((frames.shape[0] * frames.shape[1], 3), np.int32)
    count = 0
    for view in range(frames.shape[1]):
        first = -1
        for frame in range(len(frames)):
            vector = frames[frame, view]
            if flat[frame] or (view and sad(vector, frames[frame, 0]) <= tolerance // 2):
                first = -1
                continue
            if first < 0 or sad(vector, frames[first, view]) > tolerance:
                first = frame
                count += 1
            runs[count - 1, 0], runs[count - 1, 1], runs[count - 1, 2] = view, first, frame
    return runs[:count]


@inlined
def _offer(beam: np.ndarray, distance: int, node: int) -> None:
    """Keep the nearest nodes in order, each as its distance above its number."""
    key, place = (distance << 32) | node, BEAM - 1
    if key < beam[place]:
        while place and beam[place - 1] > key:
            beam[place] = beam[place - 1]
            place -= 1
        beam[place] = key


@inlined
def _near_leaves(
    centres: np.ndarray,
    children: np.ndarray,
    vector: np.ndarray,
    beam: np.ndarray,
    above: np.ndarray,
) -> int:
    """Fill the beam with the leaves nearest a vector, and return how many there are."""
    beam[0], count, deeper = 0, 1, children[0] != 0
    while deeper:
        for place in range(BEAM):
            above[place], beam[place] = beam[place], 1 << 62
        for place in range(count):
            node = above[place] & 0xFFFFFFFF
            if not children[node]:
                _offer(beam, above[place] >> 32, node)
            for child in range(children[node], children[node] + BRANCHES if children[node] else 0):
                _offer(beam, sad(centres[child], vector), child)
        count, deeper = BEAM, False
        for place in range(BEAM):
            deeper |= children[beam[place] & 0xFFFFFFFF] != 0
    return count


@kernel
def _dots(
    centres: np.ndarray,
    children: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    indexed: np.ndarray,
    vectors: np.ndarray,
    radius: int,
) -> np.ndarray:
    """The DOTs of (rows, size) `vectors`: the entries within `radius` in the leaves near each."""
    dots = np.empty(len(vectors) * MAX_DOTS, DOT)
    beam, above = np.zeros(BEAM, np.int64), np.zeros(BEAM, np.int64)
    count = 0
    for row in range(len(vectors)):
        vector, limit = vectors[row], count + MAX_DOTS
        for place in range(_near_leaves(centres, children, vector, beam, above)):
            leaf = beam[place] & 0xFFFFFFFF
            for at in range(starts[leaf], starts[leaf + 1]):
                distance = sad(indexed[at], vector)
                if distance <= radius and count < limit:
                    dot, entry = dots[count], entries[at]
                    dot["row"], dot["distance"], dot["sequence"] = row, distance, entry["sequence"]
                    dot["first"], dot["last"] = entry["first"], entry["last"]
                    count += 1
    return dots[:count]
