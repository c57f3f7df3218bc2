"""Where an example's picture lies on the screen: inside bars, zoomed, mirrored or in a box."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from stbfilter.closeup.planes import correlation, detail, sampled, shrunk
from stbfilter.descriptors.borders import nested_boxes
from stbfilter.descriptors.catalog import PICTURE_WIDTH
from stbfilter.descriptors.views import CENTRE_CUT

COARSE_WIDTH = 160
ZOOMS = ((1, 1), *((z, z) for z in (0.95, 0.9, 0.85, 0.8, 1.06)), (CENTRE_CUT, 1), (1, CENTRE_CUT))
BOX_SCALES = np.geomspace(0.3, 0.96, 24)
TICKER_TOP, CORNER = 0.78, (0.28, 0.22)  # shares of the picture that channels write on
_STEPS = 5


class Place(NamedTuple):
    """The point (x, y) of an example is at (left + x * across, top + y * down) on the screen.

    All are shares of a whole picture. `across` is negative for a mirror image.
    """

    left: float = 0.0
    top: float = 0.0
    across: float = 1.0
    down: float = 1.0


def taken(screen: np.ndarray, place: Place) -> tuple[np.ndarray, tuple[slice, slice]]:
    """That place of the screen, stretched to the same size, and the part that was on the screen."""
    shown, points = [], []
    starts, scales = (place.top, place.left), (place.down, place.across)
    for size, start, scale in zip(screen.shape, starts, scales, strict=True):
        at = start * size + (np.arange(size) + 0.5) * scale - 0.5
        inside = np.flatnonzero((at > -0.5) & (at < size - 0.5))
        shown.append(slice(inside[0], inside[-1] + 1) if len(inside) else slice(0))
        points.append(at)
    return sampled(screen, *points), (shown[0], shown[1])


def coarse(plane: np.ndarray) -> np.ndarray:
    return shrunk(plane, plane.shape[1] // COARSE_WIDTH)


def clear_part(shape: tuple[int, ...], shown: tuple[slice, slice]) -> np.ndarray:
    """Which pixels are on the screen, and clear of logos and tickers."""
    height, width = shape
    clear = np.zeros(shape, bool)
    clear[shown] = True
    clear[round(height * TICKER_TOP) :] = False
    corner_down, corner_across = round(height * CORNER[1]), round(width * CORNER[0])
    clear[:corner_down, :corner_across] = clear[:corner_down, -corner_across:] = False
    return clear


def texture_at(screen: np.ndarray, place: Place) -> tuple[np.ndarray, np.ndarray]:
    """The `detail` of a place, and its `clear_part`."""
    cut, shown = taken(screen, place)
    return detail(cut), clear_part(cut.shape, shown)


def fits(screen: np.ndarray, patterns: list[np.ndarray], place: Place) -> list[float]:
    """How like the `detail` of each picture a place of the screen is, from -1 to 1."""
    texture, clear = texture_at(screen, place)
    return [correlation(texture[clear], pattern[clear]) for pattern in patterns]


def framings(screen: np.ndarray, example: np.ndarray) -> Iterator[Place]:
    """The usual places: each inner picture of one in each of the other, zoomed or mirrored."""
    for outer, inner, (across, down), way in product(
        _inner_pictures(screen), _inner_pictures(example), ZOOMS, (1, -1)
    ):
        across, down = way * outer.across / inner.across / across, outer.down / inner.down / down
        x, y = outer.left + outer.across / 2, outer.top + outer.down / 2
        middle_x, middle_y = inner.left + inner.across / 2, inner.top + inner.down / 2
        yield Place(x - middle_x * across, y - middle_y * down, across, down)


def boxes(screen: np.ndarray, example: np.ndarray) -> Iterator[Place]:
    """For each size of box, where on the screen the example fits best. Both are `coarse`."""
    height, width = screen.shape
    texture = detail(screen)
    spectrum, energies = np.fft.rfft2(texture), np.fft.rfft2(texture**2)
    for scale in BOX_SCALES.tolist():
        small, shown = taken(example, Place(0, 0, 1 / scale, 1 / scale))
        pattern = detail(small[shown])
        rows, columns = height - len(pattern) + 1, width - pattern.shape[1] + 1
        products, energy = (
            np.fft.irfft2(ours * np.fft.rfft2(theirs, screen.shape).conj(), screen.shape)
            for ours, theirs in ((spectrum, pattern), (energies, np.ones_like(pattern)))
        )
        likeness = (products / np.sqrt(np.maximum(energy, 1)))[:rows, :columns]
        y, x = divmod(int(likeness.argmax()), columns)
        yield Place(x / width, y / height, scale, scale)


def refined(screen: np.ndarray, pattern: np.ndarray, place: Place) -> Place:
    """A place that is right to a fraction of a pixel, by Lucas and Kanade's steps."""
    height, width = pattern.shape
    by_y, by_x = np.gradient(pattern)
    x, y = np.linspace(0, 1, width, dtype="f4"), np.linspace(0, 1, height, dtype="f4")[:, None]
    slopes = np.stack([by_x * width, by_y * height, by_x * width * x, by_y * height * y, pattern])
    for _ in range(_STEPS):
        texture, clear = texture_at(screen, place)
        error, terms = (texture - pattern).ravel(), slopes.reshape(len(slopes), -1) * clear.ravel()
        weighted = terms / (1 + (error / 0.3) ** 2)  # overlays must not pull
        step = np.linalg.solve(weighted @ terms.T + np.eye(len(slopes)), weighted @ error)[:4]
        step = step.clip(-2 / width, 2 / width)
        place = Place(*(np.array(place) - step * np.tile(place[2:], 2)).tolist())
        if np.abs(step).max() * width < 0.05:
            break
    return place


def _inner_pictures(plane: np.ndarray) -> list[Place]:
    """The whole picture, and what is left inside each of its borders."""
    grey = shrunk(plane, plane.shape[1] // PICTURE_WIDTH).astype(np.uint8)
    height, width = grey.shape
    return [
        Place(left / width, top / height, (right - left) / width, (bottom - top) / height)
        for left, top, right, bottom in nested_boxes(np.dstack([grey] * 3))
    ]
