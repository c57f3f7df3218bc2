"""Sharing the look-back memory among the sources."""

from collections.abc import Sequence

import numpy as np

_IDLE_BYTES_PER_S = 100_000  # what a silent source's share is reckoned by
_GROWTH_S = 1.5  # by which a source may grow before the memory is next shared out


def share_out(
    total_bytes: int, bytes_per_s: Sequence[float], held_bytes: Sequence[int]
) -> list[int]:
    """Each source's limit, in proportion to its rate, so that all can look equally far back.

    One that has filled its share, as with an airing that awaits a close look, borrows what the
    others leave of theirs.
    """
    rates = np.add(bytes_per_s, _IDLE_BYTES_PER_S)
    shares = rates * total_bytes / (rates.sum() or 1)
    left = np.maximum(shares - held_bytes - _GROWTH_S * rates, 0)
    borrowing = np.where(left > 0, 0, rates)
    return (shares + left.sum() * borrowing / (borrowing.sum() or 1)).astype(int).tolist()
