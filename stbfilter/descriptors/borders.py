"""Finding the picture inside bars, or inside the frame of a squeeze-back.

A box is (left, top, right, bottom) in pixels, right and bottom exclusive.
"""

import numpy as np

from stbfilter.jit import inlined, kernel

Box = tuple[int, int, int, int]

BLACK = 24  # the brightest channel of a bar that needs no straight edge to be believed
STEP = 20  # the least change of colour that counts as an edge
ROUNDS = 3  # a frame, around bars, around the bars of an earlier conversion
CANDIDATES = 3  # edges tried on each side of a frame


@inlined
def _difference(view: np.ndarray, line: int, at: int, other_line: int, other_at: int) -> int:
    largest = 0
    for channel in range(3):
        step = int(view[line, at, channel]) - int(view[other_line, other_at, channel])
        largest = max(largest, abs(step))
    return largest


@kernel
def _edge_share(view: np.ndarray, line: int, first: int, last: int) -> float:
    """How much of a line is a step. Scaling smears an edge, so look a line to either side."""
    steps = 0
    for at in range(first, last):
        steps += _difference(view, max(line - 2, 0), at, line + 1, at) >= STEP
    return steps / (last - first)


@kernel
def _bar_depth(view: np.ndarray, first: int, last: int, tolerance: int) -> tuple[int, bool]:
    """How many of the first lines are one colour, and whether that colour is black."""
    middle = (first + last) // 2
    black = max(view[0, middle, 0], view[0, middle, 1], view[0, middle, 2]) <= BLACK
    limit = view.shape[0] * 2 // 5
    for line in range(limit):
        strays = 0
        for at in range(first, last):
            strays += _difference(view, line, at, 0, middle) > tolerance
        if strays * 25 > last - first:
            return line, black
    return limit, black


@kernel
def _bars(view: np.ndarray, start: float, end: float, lone: bool, tolerance: int) -> int:
    """The depth of a pair of bars across the first and last lines, judged from start to end.

    Bars come in equal pairs, so one dark side of a picture trims nothing. With `lone`, a clean
    first bar stands for both: subtitles or a ticker may cover the other.
    """
    first, last = int(view.shape[1] * start), int(view.shape[1] * end)
    near, near_black = _bar_depth(view, first, last, tolerance)
    far, far_black = _bar_depth(view[::-1], first, last, tolerance)
    if lone and near_black and far < near <= view.shape[0] // 4:
        if _edge_share(view, near, first, last) >= 0.5:
            return near
    depth = min(near, far)
    if depth < 2 or (near_black and far_black):
        return depth if depth >= 2 else 0
    straight = min(
        _edge_share(view, depth, first, last), _edge_share(view[::-1], depth, first, last)
    )
    return depth if straight >= 0.4 else 0


@kernel
def _frame_edges(view: np.ndarray) -> np.ndarray:
    """Lines where a smooth frame may end: 0, then the strongest few (0 where there are none)."""
    lines, length = view.shape[0] // 2, view.shape[1]
    strength = np.zeros(lines + 1, np.int64)
    for line in range(3, lines):
        for at in range(2, length, 2):
            if _difference(view, line - 2, at, line - 2, at - 2) <= 4:
                step = _difference(view, line - 1, at, line, at)
                strength[line] += min(step, 3 * STEP) if step >= STEP // 2 else 0
    edges = np.zeros(CANDIDATES + 1, np.int64)
    for rank in range(1, CANDIDATES + 1):
        line = strength.argmax()
        if strength[line] < length * STEP // 8:
            break
        edges[rank] = line
        for near in range(line - 2, min(line + 3, lines)):
            strength[near] = 0
    return edges


@kernel
def _is_frame_side(view: np.ndarray, line: int, first: int, last: int, share: float) -> bool:
    """Smooth outside and a step inside, or the edge of the screen."""
    if line == 0:
        return True
    smooth = 0
    for at in range(first + 2, last):
        smooth += _difference(view, line - 3, at, line - 3, at - 2) <= 6
    return smooth >= 0.85 * (last - first) and _edge_share(view, line, first, last) >= share


@kernel
def _squeezed(rows: np.ndarray, columns: np.ndarray, share: float) -> Box:
    """The largest box of about the screen's own shape that a frame surrounds."""
    height, width = rows.shape[0], rows.shape[1]
    up, mirrored = rows[::-1], columns[::-1]
    lefts, rights = _frame_edges(columns), _frame_edges(mirrored)
    tops, bottoms = _frame_edges(rows), _frame_edges(up)
    best, best_area = (0, 0, 0, 0), 0
    for left in lefts:
        for right in rights:
            for top in tops:
                for bottom in bottoms:
                    across, down = 1 - (left + right) / width, 1 - (top + bottom) / height
                    area = (width - left - right) * (height - top - bottom)
                    if (
                        area > best_area
                        and 0.45 <= across <= 0.93
                        and abs(down / across - 1) <= 0.1
                        and _is_frame_side(columns, left, top, height - bottom, share)
                        and _is_frame_side(mirrored, right, top, height - bottom, share)
                        and _is_frame_side(rows, top, left, width - right, share)
                        and _is_frame_side(up, bottom, left, width - right, share)
                    ):
                        best, best_area = (left, top, right, bottom), area
    return best


@kernel
def _margins(rgb: np.ndarray, box: Box, tolerance: int, share: float) -> Box:
    """What one round takes off each side: bars if there are any, or else a frame."""
    rows = rgb[box[1] : box[3], box[0] : box[2]]
    columns = rows.transpose(1, 0, 2)
    # Judged on the middle of each side, where neither logos nor tickers reach.
    across = _bars(columns, 0.25, 0.8, False, tolerance)
    down = _bars(rows[:, across : rows.shape[1] - across], 0.22, 0.78, True, tolerance)
    if across or down:
        return across, down, across, down
    return _squeezed(rows, columns, share)


def nested_boxes(rgb: np.ndarray, tolerance: int = 10, share: float = 0.6) -> list[Box]:
    """The whole frame, then what is left after each border is taken off.

    `tolerance` is how far a bar's colour may vary, and `share` is how much of each side of a
    squeezed picture must stand out from its frame.
    """
    height, width, _ = rgb.shape
    boxes = [(0, 0, width, height)]
    for _ in range(ROUNDS):
        left, top, right, bottom = boxes[-1]
        margins = _margins(rgb, boxes[-1], tolerance, share)
        # The line next to a border is a blend of both, and would hide the next border.
        west, north, east, south = (margin + (margin > 0) for margin in margins)
        box = (left + west, top + north, right - east, bottom - south)
        if not any(margins) or box[2] - box[0] < width // 6 or box[3] - box[1] < height // 6:
            break
        boxes.append(box)
    return boxes
