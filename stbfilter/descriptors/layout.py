"""The layout descriptor: where a picture is lighter or darker than its surroundings.

Local contrast is normalised, so colour, gamma and brightness hardly move it. It leaves out the
foot of the picture and the top corners, where channels put tickers and logos.
"""

import numpy as np

from stbfilter.descriptors.catalog import LAYOUT_NORM

WINDOW = (0.06, 0.08, 0.94, 0.82)  # left, top, right, bottom, as shares of the picture
COLUMNS, ROWS, CELL = 14, 10, 4
WIDTH, HEIGHT = COLUMNS * CELL, ROWS * CELL

_KEPT = np.ones((ROWS, COLUMNS), bool)
_KEPT[:2, :3] = _KEPT[:2, -3:] = False
_MASK = np.kron(_KEPT, np.ones((CELL, CELL))).astype(np.float32)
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


_FINE, _COARSE, _SURROUNDINGS = _Blur(1.4), _Blur(6), _Blur(8)


def extract(windows: np.ndarray) -> np.ndarray:
    """Describe grey windows of shape (n, HEIGHT, WIDTH) as n vectors of 128 bytes."""
    detail = _FINE(windows) - _COARSE(windows)
    detail /= np.sqrt(_SURROUNDINGS(detail * detail)) + 2
    cells = detail.reshape(-1, ROWS, CELL, WIDTH).sum(2).reshape(-1, ROWS, COLUMNS, CELL).sum(3)
    cells = cells[:, _KEPT]
    cells *= LAYOUT_NORM / (np.abs(cells).sum(1, keepdims=True) + 1e-3)
    return (cells.round().clip(-127, 127) + 128).astype(np.uint8)
