"""The layout descriptor: where a picture is lighter or darker than its surroundings.

Local contrast is normalised, so colour, gamma and brightness hardly move it. It leaves out the
foot of the picture and the top corners, where channels put tickers and logos.
"""

import numpy as np
from PIL import Image

from stbfilter.descriptors.catalog import LAYOUT_NORM

WINDOW = (0.06, 0.08, 0.94, 0.82)  # left, top, right, bottom, as shares of the picture
COLUMNS, ROWS, CELL = 14, 10, 4
WIDTH, HEIGHT = COLUMNS * CELL, ROWS * CELL
NEUTRAL = 128
FAINTEST = 1.5  # grey levels by which some cell must stand out

_KEPT = np.ones((ROWS, COLUMNS), bool)
_KEPT[:2, :3] = _KEPT[:2, -3:] = False
_MASK = np.kron(_KEPT, np.ones((CELL, CELL))).astype(np.float32)
_POOL_DOWN = np.repeat(np.eye(ROWS, dtype=np.float32), CELL, 1) / CELL
_POOL_ACROSS = np.repeat(np.eye(COLUMNS, dtype=np.float32), CELL, 0) / CELL
_CELL_NUMBERS = np.cumsum(_KEPT).reshape(ROWS, COLUMNS) - 1

MIRROR = _CELL_NUMBERS[:, ::-1][_KEPT]
"""`vector[MIRROR]` describes the mirrored picture."""


class _Blur:
    """A Gaussian mean over the kept cells alone."""

    def __init__(self, sigma: float) -> None:
        self._down, self._across = (
            np.exp(-0.5 * (np.subtract.outer(range(n), range(n)) / sigma) ** 2)
            .round(6)
            .astype("f4")
            for n in (HEIGHT, WIDTH)
        )
        self._weight = self._down @ _MASK @ self._across + 1e-6

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        return self._down @ (planes * _MASK) @ self._across / self._weight


_FINE, _COARSE, _SURROUNDINGS = _Blur(1.7), _Blur(6), _Blur(8)
_ROW_SHARE = _MASK / _MASK.sum(1, keepdims=True)
_COLUMN_SHARE = _MASK / _MASK.sum(0, keepdims=True)


def window_of(
    grey: Image.Image, box: tuple[int, int, int, int], across: float = 1.0, down: float = 1.0
) -> np.ndarray:
    """What the descriptor reads of a box of a picture, or of a central share of that box."""
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    width, height = (box[2] - box[0]) * across, (box[3] - box[1]) * down
    left, top, right, bottom = (share - 0.5 for share in WINDOW)
    window = (x + left * width, y + top * height, x + right * width, y + bottom * height)
    return np.asarray(grey.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, window))


def extract(windows: np.ndarray) -> np.ndarray:
    """Describe grey windows of shape (n, HEIGHT, WIDTH) as n vectors of 128 bytes."""
    detail = _FINE(windows) - _COARSE(windows)
    # Horizons and walls are common to many pictures, so they count for less than the rest.
    detail -= 0.7 * (detail * _ROW_SHARE).sum(2, keepdims=True)
    detail -= 0.5 * (detail * _COLUMN_SHARE).sum(1, keepdims=True)
    detail /= np.sqrt(_SURROUNDINGS(detail * detail)) + 2
    cells = _cells(detail)[:, _KEPT]
    cells *= LAYOUT_NORM / (np.abs(cells).sum(1, keepdims=True) + 1e-3)
    return (cells.round().clip(-127, 127) + NEUTRAL).astype(np.uint8, order="C")


def is_flat(window: np.ndarray) -> bool:
    """Whether a window is black, a plain or graded slate, or colour bars."""
    cells = _cells(window[None])[0]
    cells -= cells[2:].mean(0)
    cells -= cells[:, 3:-3].mean(1, keepdims=True)
    if np.abs(cells[_KEPT]).max() < FAINTEST:
        return True
    # Colour bars are the same strong stripes in every row, down to a strip of other patches.
    stripes = window[2 * CELL : HEIGHT * 3 // 4]
    return bool(stripes.std(0).mean() < 1 and stripes[0].std() > 20)


def _cells(planes: np.ndarray) -> np.ndarray:
    return _POOL_DOWN @ planes @ _POOL_ACROSS
