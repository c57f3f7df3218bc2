import colorsys

import numpy as np
import pytest

from stbfilter.descriptors import markov
from stbfilter.descriptors.distance import chi_square, sad


def colour(pixel):
    hue, saturation, value = colorsys.rgb_to_hsv(*(pixel / 255))
    if value < 0.2:
        return 0
    if saturation < 0.2:
        return min(7, 1 + int(10 * (value - 0.2)))
    sector = np.searchsorted([22, 45, 70, 155, 186, 278, 330], 360 * hue) % 7
    return 8 + 4 * sector + 2 * (saturation > 0.65) + (value > 0.7)


def by_iterating_the_chain(colours):
    pairs = np.zeros((36, 36))
    np.add.at(pairs, (colours[:, 1:], colours[:, :-1]), 1)
    np.add.at(pairs, (colours[1:], colours[:-1]), 1)
    pairs += pairs.T
    initial = np.diag(pairs) / np.trace(pairs)
    transitions = pairs / pairs.sum(axis=1, keepdims=True).clip(1)
    return initial, initial @ np.linalg.matrix_power(transitions, 10_000)


def test_the_feature_is_each_quarters_initial_and_stationary_distribution():
    rng = np.random.default_rng(1)
    palette = rng.integers(0, 256, (150, 3), np.uint8)
    choice = rng.integers(0, 150, (24, 21)).repeat(3, axis=0).repeat(5, axis=1)[:71]
    colours = np.array([colour(pixel) for pixel in palette])[choice]
    quarters = colours[:35, :52], colours[:35, 52:], colours[35:, :52], colours[35:, 52:]
    shares = np.concatenate([by_iterating_the_chain(quarter) for quarter in quarters], axis=None)
    assert markov.extract(palette[choice]).tolist() == np.round(63 * np.sqrt(shares)).tolist()


def test_a_chequerboard_starts_from_its_stationary_distribution():
    board = (np.indices((72, 72, 3))[:2].sum(axis=0) % 2 * 255).astype(np.uint8)
    assert markov.extract(board).tolist() == ([45] + [0] * 6 + [45] + [0] * 28) * 8


def test_chi_square_runs_from_0_to_2():
    black, white = (markov.extract(np.full((72, 72, 3), level, np.uint8)) for level in (0, 255))
    half = np.maximum(black, white) // 63 * 45
    assert (chi_square(black, black), chi_square(black, white)) == (0, 2)
    assert chi_square(black, half) == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.parametrize("size", [32, 128, 288])
def test_sad_is_the_l1_distance(size):
    a, b = np.random.default_rng(size).integers(0, 256, (2, size), np.uint8)
    assert sad(a, b) == np.abs(a.astype(int) - b).sum()
