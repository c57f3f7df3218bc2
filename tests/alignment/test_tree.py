import numpy as np

from stbfilter.alignment.pyramid import Pyramid
from stbfilter.alignment.tree import CAPACITY, Tree, entries_of

FRAMES = 200


def vectors(number):
    return np.random.default_rng(number).integers(96, 160, (FRAMES, 128), np.uint8)


def entries(*numbers):
    return [entries_of(n, vectors(n)[:, None], np.zeros(FRAMES, bool), 100) for n in numbers]


def dots_of(tree, number):
    return {(d["row"], d["sequence"], d["first"]) for d in tree.dots(vectors(number), 0)}


def test_sequences_come_and_go_without_new_clustering():
    first = Tree.empty(128).updated(entries(0, 1, 2), ())
    second = first.updated(entries(3, 4), {1})
    assert np.array_equal(second.centres[:17], first.centres[:17])
    for number in (0, 2, 3, 4):
        assert dots_of(second, number) == {(i, number, i) for i in range(FRAMES)}
    assert not dots_of(second, 1)
    assert len(dots_of(first, 1)) == FRAMES


def test_the_tree_grows_and_is_pruned_with_its_load():
    full = Tree.empty(128).updated(entries(*range(20)), ())
    assert np.diff(full.starts).max() <= CAPACITY
    thinned = full.updated([], set(range(19)))
    assert len(thinned.children) == 17 < len(full.children)
    assert len(thinned.updated([], {19}).children) == 1


def test_many_equal_vectors_stay_in_one_leaf():
    same = [entries_of(n, vectors(0)[:1, None], np.zeros(1, bool), 0) for n in range(300)]
    assert len(Tree.empty(128).updated(same, ()).dots(vectors(0)[:1], 0)) == 300


def test_a_still_scene_is_one_entry_and_flat_frames_are_none():
    frames = vectors(0)[[0] * 10 + [1] * 5 + [2] * 3, None]
    found, _ = entries_of(7, frames, np.arange(18) >= 15, 100)
    assert found.tolist() == [(7, 0, 9), (7, 10, 14)]


def test_pyramid_match_ranks_by_what_is_shared():
    pyramid = Pyramid(Tree.empty(128).updated(entries(*range(30)), ()))
    assert pyramid.top(np.concatenate([vectors(7), vectors(21)[:120]]), 2).tolist() == [7, 21]
    assert not len(Pyramid(Tree.empty(128)).top(vectors(0), 3))
