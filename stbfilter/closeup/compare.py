"""One picture of an airing against the example's pictures around that moment."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from stbfilter.closeup.placing import (
    Place,
    boxes,
    clear_part,
    coarse,
    fits,
    framings,
    refined,
    taken,
)
from stbfilter.closeup.planes import blurred, detail, highest, shrunk, spread

WIDTH, HEIGHT = 640, 360
CELL = 8  # pixels a side
FOUND, WELL_FOUND = 0.5, 0.93  # fits
LEAST_DETAIL = 0.004  # mean square; a fade or a plain slate has less, and could be anywhere
LETTERING = 45  # grey levels between a stroke and its ground
_TRIED = 3  # places that are refined
_SOME = np.s_[::5, ::5]  # the pixels that curves are fitted to
_MARGIN = 6  # pixels at the edge, which blanking and scaling spoil


class Comparison(NamedTuple):
    """Maps with a value for each cell of the example's picture."""

    place: Place
    frame: int
    """Which of the example's pictures it is."""
    fit: float
    retoned: float
    """By how many grey levels the channel has changed the picture, on average."""
    difference: np.ndarray
    """In grey levels."""
    strokes: np.ndarray
    """The contrast of what stands still there in the example."""
    motion: np.ndarray
    """By how many grey levels the example changes there."""

    @property
    def lettering(self) -> np.ndarray:
        return self.strokes > LETTERING


def has_detail(plane: np.ndarray) -> bool:
    return bool(np.mean(detail(coarse(plane)) ** 2) > LEAST_DETAIL)


def compare(
    screen: np.ndarray, frames: list[np.ndarray], hint: Place, enough: float
) -> Comparison | None:
    """None if no frame is found on the screen. All are uint8, of shape (HEIGHT, WIDTH).

    Other places than the `hint` are tried until the fit is `enough`.
    """
    small, patterns = coarse(screen), [detail(coarse(frame)) for frame in frames]

    def settle(place: Place) -> tuple[float, int, Place]:
        at = int(np.argmax(fits(small, patterns, place)))
        place = refined(small, patterns[at], place)
        return fits(small, [patterns[at]], place)[0], at, place

    best = settle(hint)
    middle = len(frames) // 2
    for places in (framings(screen, frames[middle]), boxes(small, coarse(frames[middle]))):
        if best[0] < enough:
            ranked = sorted(places, key=lambda place: -fits(small, [patterns[middle]], place)[0])
            best = max(best, *map(settle, ranked[:_TRIED]))
    likeness, at, place = settle(best[2])
    if likeness < FOUND:
        return None
    place = refined(shrunk(screen, 2), detail(shrunk(frames[at], 2)), place)
    return Comparison(place, at, likeness, *_maps(screen, frames, at, place))


def _maps(
    screen: np.ndarray, frames: list[np.ndarray], at: int, place: Place
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    cut, (rows, columns) = taken(screen, place)
    shown = np.zeros((HEIGHT, WIDTH), bool)
    shown[rows, columns][_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = True
    # A picture in a box has lost its finest detail, so both are made as soft.
    sigma = 1 / min(abs(place.across), place.down, 1)
    cut, near = (
        blurred(cut, 1),
        [blurred(frame, sigma) for frame in frames[max(at - 1, 0) : at + 2]],
    )
    example = near[min(at, 1)]
    clear = clear_part(cut.shape, (rows, columns)) & shown
    toning = _toning(cut, example, clear)
    cut += toning
    cut += _softening(example, example - cut, clear)
    # A change of frame rate may show any blend of neighbouring frames.
    error = np.abs(cut - cut.clip(reduce(np.minimum, near), reduce(np.maximum, near))) * shown
    brightest, darkest = reduce(np.maximum, frames), reduce(np.minimum, frames)
    strokes = spread(darkest, 2, np.maximum).astype(np.int16) - spread(brightest, 2, np.minimum)
    maps = blurred(error, 1.4), strokes, brightest - darkest
    difference, strokes, motion = (highest(each, CELL) for each in maps)
    return float(np.abs(toning[_SOME]).mean()), difference, strokes, motion


def _toning(cut: np.ndarray, example: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """What gives the screen the example's levels, by the curve that suits most of it."""
    ours, theirs = (plane[_SOME][clear[_SOME]] / 128 - 1 for plane in (cut, example))
    curve = _robust_fit(np.vander(ours, 4, increasing=True).T, theirs - ours, 0.05)
    level = cut / 128 - 1
    return 128 * (curve[0] + level * (curve[1] + level * (curve[2] + level * curve[3])))


def _softening(example: np.ndarray, error: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """The part of an error that a softer or a sharper picture would have."""
    softer = blurred(example, 1.5)
    terms = np.stack(
        [
            softer - example,
            *(np.roll(softer, 2, axis) + np.roll(softer, -2, axis) - 2 * softer for axis in (0, 1)),
        ]
    )
    some = clear[_SOME]
    shares = _robust_fit(terms[:, *_SOME][:, some], error[_SOME][some], 6)
    return np.tensordot(shares, terms, 1)


def _robust_fit(terms: np.ndarray, wanted: np.ndarray, scale: float) -> np.ndarray:
    """The weights of (terms, n) that give (n), with little heed to errors far above `scale`."""
    weights, ridge = (
        np.zeros(len(terms), np.float32),
        np.eye(len(terms), dtype="f4") * 40 * scale**2,
    )
    for heed in (8, 3, 1, 1):
        weighted = terms / (1 + ((wanted - weights @ terms) / (heed * scale)) ** 2)
        weights = np.linalg.solve(weighted @ terms.T + ridge, weighted @ wanted)
    return weights
