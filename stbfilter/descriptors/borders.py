"""Finding the picture inside bars, or inside the frame of a squeeze-back.

A box is (left, top, right, bottom) in pixels, right and bottom exclusive. A side is a view of
the picture, turned so that the side in question is its first line.
"""

import itertools

import numpy as np

from stbfilter.jit import inlined, kernel

Box = tuple[int, int, int, int]

BLACK = 24  # the brightest channel of a bar that needs no straight edge to be believed
STEP = 12  # the least change of colour that counts as an edge
SMOOTH = 5  # the most that a frame's colour changes over two pixels
DIRTY = 2  # outermost lines, which blanking and chroma bleed spoil
ROUNDS = 3  # a frame, around bars, around the bars of an earlier conversion
CANDIDATES = 3  # edges tried on each side of a frame


@inlined
def _difference(side: np.ndarray, line: int, at: int, other_line: int, other_at: int) -> int:
    red = np.int32(side[line, at, 0]) - np.int32(side[other_line, other_at, 0])
    green = np.int32(side[line, at, 1]) - np.int32(side[other_line, other_at, 1])
    blue = np.int32(side[line, at, 2]) - np.int32(side[other_line, other_at, 2])
    return int(max(abs(red), abs(green), abs(blue)))


@kernel
def _edge_share(side: np.ndarray, line: int, first: int, last: int) -> float:
    """How much of a line is a step from a border, less a penalty wherever the border is rough."""
    outside = max(line - 3, 0)
    steps = rough = 0
    for at in range(first + 2, last):
        steps += _difference(side, outside, at, line + 1, at) >= STEP
        rough += _difference(side, outside, at, outside, at - 2) > SMOOTH
    return (steps - 3 * rough) / (last - first)


@kernel
def _bar(side: np.ndarray, first: int, last: int, tolerance: int) -> tuple[int, bool]:
    """How many of the first lines are one colour, and whether that colour is black."""
    middle = (first + last) // 2
    black = max(side[DIRTY, middle, 0], side[DIRTY, middle, 1], side[DIRTY, middle, 2]) <= BLACK
    limit = side.shape[0] * 2 // 5
    for line in range(DIRTY, limit):
        strays = 0
        for at in range(first, last):
            strays += _difference(side, line, at, DIRTY, middle) > tolerance
        if strays * 25 > last - first:
            return (line if line > DIRTY else 0), black
    return limit, black


@kernel
def _edge_strengths(side: np.ndarray) -> np.ndarray:
    """For each line of the first half, how strongly it steps away from something smooth."""
    strengths = np.zeros(side.shape[0] // 2, np.float64)
    for line in range(4, len(strengths)):
        for at in range(3, side.shape[1], 3):
            step = _difference(side, line - 1, at, line, at)
            if step >= STEP // 2 and _difference(side, line - 3, at, line - 3, at - 2) <= SMOOTH:
                strengths[line] += min(step, 3 * STEP) / (STEP * side.shape[1])
    return strengths


def _bars(near: np.ndarray, far: np.ndarray, span: tuple[float, float], tolerance: int) -> int:
    """The depth of a pair of bars. They are equally deep, so one dark side trims nothing."""
    first, last = (int(near.shape[1] * share) for share in span)
    near_depth, near_black = _bar(near, first, last, tolerance)
    far_depth, far_black = _bar(far, first, last, tolerance)
    depth = min(near_depth, far_depth)
    if depth == 0 or (near_black and far_black):
        return depth
    straight = min(_edge_share(side, depth, first, last) for side in (near, far))
    return depth if straight >= 0.5 else 0


def _lone_bar(top: np.ndarray, tolerance: int) -> int:
    """A clean top bar stands for both, as subtitles or a ticker may cover the bottom one."""
    first, last = top.shape[1] * 2 // 9, top.shape[1] * 7 // 9
    depth, black = _bar(top, first, last, tolerance)
    clean = black and 0 < depth <= len(top) // 4 and _edge_share(top, depth, first, last) >= 0.6
    return depth if clean else 0


def _frame_edges(side: np.ndarray) -> list[int]:
    """Lines where a frame may end: the edge of the screen, and the strongest few."""
    strengths, edges = _edge_strengths(side), [0]
    while len(edges) <= CANDIDATES and strengths[line := int(strengths.argmax())] >= 0.2:
        edges.append(line)
        strengths[line - 2 : line + 3] = 0
    return edges


def _frame(sides: list[np.ndarray], share: float) -> Box:
    """The margins of the most distinct box that has about the screen's shape and a frame."""
    width, height = len(sides[0]), len(sides[1])
    best, best_evidence = (0, 0, 0, 0), share
    for left, top, right, bottom in itertools.product(*map(_frame_edges, sides)):
        across, down = 1 - (left + right) / width, 1 - (top + bottom) / height
        distortion = abs(down / across - 1)
        if distortion > 0.1 or not 0.45 <= max(across, down) <= 0.95:
            continue
        margins = (left, top, right, bottom)
        spans = [(top, height - bottom), (left, width - right)] * 2
        edges = zip(sides, margins, spans, strict=True)
        evidence = min(_edge_share(side, line, *span) for side, line, span in edges if line)
        evidence -= 2 * distortion
        if evidence > best_evidence and not _is_one_piece(sides[1], margins):
            evidence -= 0.4  # a ticker under a wall looks much like a frame of two colours
        if evidence > best_evidence:
            best, best_evidence = margins, evidence
    return best


def _is_one_piece(rgb: np.ndarray, margins: Box) -> bool:
    """Whether a frame keeps its colour round each of its corners."""
    left, top, right, bottom = margins
    corners = [
        (rgb[::down, ::across], y, x)
        for down, y in ((1, top), (-1, bottom))
        for across, x in ((1, left), (-1, right))
        if x and y
    ]
    return all(
        np.abs(view[y + 3, x - 3].astype(int) - view[y - 3, x + 3]).max() <= 2 * STEP
        for view, y, x in corners
    )


def _sides(rgb: np.ndarray) -> list[np.ndarray]:
    """Left, top, right and bottom. None is contiguous, so each kernel is compiled only once."""
    rows = rgb[:, :, ::-1]
    columns = rows.transpose(1, 0, 2)
    return [columns, rows, columns[::-1], rows[::-1]]


def _margins(rgb: np.ndarray, tolerance: int, share: float) -> Box:
    """What one round takes off each side: bars if there are any, or else a frame."""
    left, _, right, _ = sides = _sides(rgb)
    # Bars are judged on the middle of each side, where neither logos nor tickers reach.
    across = _bars(left, right, (0.25, 0.8), tolerance)
    _, top, _, bottom = _sides(rgb[:, across : len(left) - across])
    down = _bars(top, bottom, (0.22, 0.78), tolerance)
    if not across and not down and any(frame := _frame(sides, share)):
        return frame
    down = max(down, _lone_bar(top, tolerance))
    return across, down, across, down


def nested_boxes(rgb: np.ndarray, tolerance: int = 10, share: float = 0.55) -> list[Box]:
    """The whole frame, then what is left after each border is taken off.

    `tolerance` is how far a bar's colour may vary, and `share` is how much of each side of a
    squeezed picture must stand out from its frame.
    """
    height, width, _ = rgb.shape
    boxes = [(0, 0, width, height)]
    for _ in range(ROUNDS):
        left, top, right, bottom = boxes[-1]
        margins = _margins(rgb[top:bottom, left:right], tolerance, share)
        # The line next to a border is a blend of both.
        west, north, east, south = (margin + (margin > 0) for margin in margins)
        box = (left + west, top + north, right - east, bottom - south)
        if not any(margins) or box[2] - box[0] < width // 6 or box[3] - box[1] < height // 6:
            break
        boxes.append(box)
    return boxes
