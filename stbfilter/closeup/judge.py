"""From comparisons at several moments to an answer: which version aired, and was it even that?"""

from collections.abc import Sequence

import numpy as np

from stbfilter.closeup.compare import Comparison
from stbfilter.closeup.placing import CORNER
from stbfilter.closeup.planes import spread

# In grey levels. Coding leaves up to 8, and another digit makes 40 or more.
CLEAN_NOISE, NOISE, FAINT_CHANGE, CHANGE = 6, 8, 13, 20
NOISE_FACTOR = 3.0  # times the difference that all but a few cells are within
MOST_RETONED = 12  # a change of colour moves some levels more than one curve can follow
MOTION_SHARE, MOST_MOTION = 0.15, 100  # coding is worst where the picture moves
# A change that is seen at one moment only must be this much clearer, and where little moves.
ONCE, ONCE_MOTION = 1.6, 50
CLEAR_FIT, CLEAN_FIT = 0.92, 0.993  # to see a change, and a faint one
GROSS_STROKE, GROSS_CELLS, GROSS_AGREEMENT = 0.4, 12, 0.7
STILL = 12  # levels by which a cell may change, and count as standing still
OVERLAY_SHARE = 0.6  # of the moments
# Shares of a line near the top or the foot: that always differs, and that is added to the example.
TICKER_SHARE, BANNER_SHARE = 0.4, 0.08
# Shares of the picture: left, top, right, bottom.
LOGO_CORNERS = ((0, 0, *CORNER), (1 - CORNER[0], 0, 1, CORNER[1]))
SAFE_AREA = (0.03, 0.03, 0.97, 0.97)
MIDDLE = (0.15, 0.2, 0.85, 0.74)
# A graphic is mostly plain, and most of the rest is sharp edges. These are shares.
PLAIN, SHARP = 0.6, 0.6
OTHER_STROKE, OTHER_ARTWORK = 0.25, 0.03  # of the artwork's contrast, and of its cells

Box = tuple[float, float, float, float]
Moments = Sequence[Comparison | None]
"""One example's comparisons. None where it was not found, or there was nothing to find."""


def likest(subjects: Sequence[Moments]) -> int:
    """The example that differs least where the examples differ from each other.

    A channel's overlays are alike for all of them, and so cancel out.
    """
    costs = np.zeros(len(subjects))
    for moment in zip(*subjects, strict=True):
        if found := [at for at, each in enumerate(moment) if each]:
            maps = np.array([each.difference for each in moment if each])
            excess = np.maximum(maps - maps.min(0) - NOISE, 0).sum((1, 2))
            costs += max(excess.max(), CHANGE)  # for those that were not found
            costs[found] += excess - max(excess.max(), CHANGE)
    return int(np.argmax(costs <= costs.min() + NOISE))


def changed_place(moments: Moments) -> tuple[int, Box] | None:
    """The moment and the place at which the air is most clearly not the example."""
    found = {at: each for at, each in enumerate(moments) if each}
    if not found:
        return None
    overlay = _overlay(list(found.values()))
    levels = np.array([np.maximum(_fine(each), _gross(each)) * ~overlay for each in found.values()])
    is_calm = np.array([each.motion < ONCE_MOTION for each in found.values()])
    levels *= (is_calm & (levels > ONCE)) | (np.count_nonzero(levels, 0) > 1)
    best = int(levels.max((1, 2)).argmax())
    return ([*found][best], _box_around(levels[best])) if levels.any() else None


def is_graphic(example: np.ndarray) -> bool:
    """Whether a grey picture is sharp artwork on a plain or graded ground."""
    contrast = spread(example, 2, np.maximum) - spread(example, 2, np.minimum)
    plain, sharp = np.mean(contrast <= NOISE), np.mean(contrast > OTHER_STROKE * contrast.max())
    return bool(plain > PLAIN and sharp > SHARP * (1 - plain))


def other_artwork(found: Comparison | None) -> Box | None:
    """Where a graphic on the screen is not the example, if that is more than an overlay."""
    if found is None:
        return 0, 0, 1, 1
    changed = found.difference > max(CHANGE, OTHER_STROKE * found.strokes.max())
    levels = found.difference * (changed & _zone(changed.shape, MIDDLE))
    is_other = np.count_nonzero(levels) > OTHER_ARTWORK * np.count_nonzero(found.lettering)
    return _box_around(levels) if is_other else None


def _fine(found: Comparison) -> np.ndarray:
    """For the cells that tell of another version, how many times more than noise they differ."""
    shape = found.difference.shape
    noise = np.quantile(found.difference[_zone(shape, MIDDLE)], 0.9)
    is_clean = found.fit >= CLEAN_FIT and np.quantile(found.difference, 0.98) < CLEAN_NOISE
    least = (FAINT_CHANGE if is_clean else CHANGE) + min(found.retoned, MOST_RETONED)
    allowed = max(least, NOISE_FACTOR * noise) + MOTION_SHARE * found.motion.clip(0, MOST_MOTION)
    changed = (found.difference > allowed) & (found.fit >= CLEAR_FIT)
    # Lettering that was replaced counts anywhere. What was added may be the channel's own.
    is_telling = found.lettering | (_zone(shape, MIDDLE) & (found.motion < STILL))
    is_banner = (changed & _bare(found)).mean(1, keepdims=True) > BANNER_SHARE
    is_banner = spread(is_banner, 2, np.maximum) & ~_zone(shape, (0, MIDDLE[1], 1, MIDDLE[3]))
    return (
        found.difference / allowed * (changed & is_telling & ~is_banner & _zone(shape, SAFE_AREA))
    )


def _gross(found: Comparison) -> np.ndarray:
    """The same for a change so large that it spoils the fit, and would pass for noise."""
    allowed = np.maximum(2 * CHANGE, GROSS_STROKE * found.strokes)
    changed = (found.difference > allowed) & found.lettering & _zone(allowed.shape, MIDDLE)
    agreement = np.mean(found.difference[_zone(allowed.shape, MIDDLE)] < NOISE)
    is_gross = changed.sum() >= GROSS_CELLS and agreement > GROSS_AGREEMENT
    return found.difference / allowed * changed * is_gross


def _overlay(moments: list[Comparison]) -> np.ndarray:
    """The cells under a logo or a ticker: they differ throughout, whatever the example shows."""
    differs = np.array([each.difference > FAINT_CHANGE for each in moments])
    always, bare = differs.mean(0) >= OVERLAY_SHARE, differs & [*map(_bare, moments)]
    overlay = always & (bare.mean(0) >= OVERLAY_SHARE / 3)
    is_ticker = always.mean(1, keepdims=True) > TICKER_SHARE
    overlay |= is_ticker & ~_zone(overlay.shape, (0, MIDDLE[1], 1, MIDDLE[3]))
    for corner in LOGO_CORNERS:
        overlay |= _zone(overlay.shape, corner) & (always | bare.any(0))
    return spread(overlay, 2, np.maximum)


def _bare(found: Comparison) -> np.ndarray:
    """The cells with no lettering near them in the example."""
    return ~spread(found.lettering, 1, np.maximum)


def _zone(shape: tuple[int, ...], box: Box) -> np.ndarray:
    y, x = ((np.arange(size) + 0.5) / size for size in shape)
    return ((box[1] < y) & (y < box[3]))[:, None] & (box[0] < x) & (x < box[2])


def _box_around(levels: np.ndarray) -> Box:
    """Round the highest cell, and those near it that are above 0."""
    height, width = levels.shape
    y, x = divmod(int(levels.argmax()), width)
    rows, columns = np.nonzero(levels)
    near = (np.abs(rows - y) <= height // 10) & (np.abs(columns - x) <= width // 6)
    rows, columns = rows[near].tolist(), columns[near].tolist()
    return (
        min(columns) / width,
        min(rows) / height,
        (max(columns) + 1) / width,
        (max(rows) + 1) / height,
    )
