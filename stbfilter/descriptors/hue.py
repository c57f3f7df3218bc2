"""The per-pixel arithmetic that the colour descriptors share.

It is done in float32, which holds these small integers exactly and, unlike integers, has a
vector division. No quotient lies near enough to a whole number for rounding to change its floor.
"""

import numpy as np

from stbfilter.jit import inlined

F = np.float32


@inlined
def hexcone(pixels: np.ndarray, index: int) -> tuple[F, F, F]:
    """A pixel of flat RGB bytes as (maximum, maximum - minimum, n); hue is 60 n / spread."""
    r, g, b = F(pixels[3 * index]), F(pixels[3 * index + 1]), F(pixels[3 * index + 2])
    top = max(r, max(g, b))
    spread = top - min(r, min(g, b))
    from_red = g - b + (F(6) * spread if g < b else F(0))
    from_others = F(2) * spread + b - r if g == top else F(4) * spread + r - g
    return top, spread, from_red if r == top else from_others


@inlined
def quotient(dividend: F, divisor: F) -> F:
    """Floor division, in which 0 / 0 is 0."""
    return np.floor(dividend / max(divisor, F(1)))
