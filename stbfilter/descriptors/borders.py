"""Finding the picture inside bars, or inside the frame of a squeeze-back.

A box is (left, top, right, bottom) in pixels, right and bottom exclusive. A side is a view of
the picture, turned so that the side in question is its first line.
"""

import itertools

import numpy as np

from stbfilter.jit import as_int, borrowing_kernel, inlined

Box = tuple[int, int, int, int]
Colour = tuple[int, int, int]

BLACK = 24  # the brightest channel of a bar that needs no straight edge to be believed
STEP = 12  # the least change of colour that counts as an edge
SMOOTH = 5  # the most that a frame's colour changes over two pixels
DIRTY = 2  # outermost lines, which blanking and chroma bleed spoil
SIDE_SPAN, TOP_SPAN = (0.25, 0.8), (0.22, 0.78)  # where neither logos nor tickers reach
TICKER = 0.18  # the share of the height, at the foot, that a ticker may cover
SLIMMEST = 0.4  # the least height of a card's box for its width, both as shares of the screen
ROUNDS = 3  # a frame, around bars, around the bars of an earlier conversion
CANDIDATES = 3  # edges tried on each side of a frame


@inlined
def _difference(side: np.ndarray, line: int, at: int, other_line: int, other_at: int) -> int:
    """The largest difference in any colour between two pixels of a (lines, length, 3) side."""
    red = np.int32(side[line, at, 0]) - np.int32(side[other_line, other_at, 0])
    green = np.int32(side[line, at, 1]) - np.int32(side[other_line, other_at, 1])
    blue = np.int32(side[line, at, 2]) - np.int32(side[other_line, other_at, 2])
    return int(max(abs(red), abs(green), abs(blue)))


@borrowing_kernel
def _edge_share(side: np.ndarray, line: int, first: int, last: int) -> float:
    """How much of a line is a step from a border, less a penalty wherever the border is rough.

    `side` is (lines, length, 3), and is judged from `first` to `last` of its length.
    """
    outside = max(line - 3, 0)
    steps = rough = 0
    for at in range(first + 2, last):
        steps += _difference(side, outside, at, line + 1, at) >= STEP
        rough += _difference(side, outside, at, outside, at - 2) > SMOOTH
    return (steps - 3 * rough) / (last - first)


@borrowing_kernel
def _plain_lines(side: np.ndarray, first: int, last: int, tolerance: int) -> tuple[int, Colour]:
    """How many first lines of a (lines, length, 3) side are one colour, and that colour."""
    middle = (first + last) // 2
    pixel = side[DIRTY, middle]
    colour = (as_int(pixel[0]), as_int(pixel[1]), as_int(pixel[2]))
    for line in range(DIRTY, len(side) // 2):
        strays = 0
        for at in range(first, last):
            strays += _difference(side, line, at, DIRTY, middle) > tolerance
        if strays * 25 > last - first:
            return (line if line > DIRTY else 0), colour
    return len(side) // 2, colour


@borrowing_kernel
def _add_edge_strengths(side: np.ndarray, strengths: np.ndarray) -> None:
    """Add to float64[lines // 2] how strongly each line of a side steps from something smooth."""
    for line in range(4, len(strengths)):
        total = 0
        for at in range(3, side.shape[1], 3):
            step = _difference(side, line - 1, at, line, at)
            is_smooth = _difference(side, line - 3, at, line - 3, at - 2) <= SMOOTH
            total += min(step, 3 * STEP) * ((step >= STEP // 2) & is_smooth)
        strengths[line] += total / (STEP * side.shape[1])


class _Bar:
    """The plain lines on one side, judged on a span of its length."""

    def __init__(self, side: np.ndarray, span: tuple[float, float], tolerance: int) -> None:
        self._side, self._tolerance = side, tolerance
        self._span = int(side.shape[1] * span[0]), int(side.shape[1] * span[1])
        self.depth, self.colour = _plain_lines(side, *self._span, tolerance)
        self.black = max(self.colour) <= BLACK

    def is_like(self, other: _Bar) -> bool:
        pairs = zip(self.colour, other.colour, strict=True)
        return all(abs(a - b) <= self._tolerance for a, b in pairs)

    def is_straight(self, depth: int) -> bool:
        return _edge_share(self._side, depth, *self._span) >= 0.5


def _pair(near: _Bar, far: _Bar) -> int:
    """Bars are equally deep, so one dark side trims nothing. Unless black, they end cleanly."""
    depth = min(near.depth, far.depth)
    if depth and not (near.black and far.black):
        return depth if near.is_straight(depth) and far.is_straight(depth) else 0
    return depth


def _frame_edges(side: np.ndarray) -> list[int]:
    """Lines where a frame may end: the edge of the screen, and the strongest few."""
    strengths, edges = np.zeros(len(side) // 2), [0]
    _add_edge_strengths(side, strengths)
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


def _card_depth(rgb: np.ndarray, across: int, background: _Bar, tolerance: int) -> int:
    """The margin above and below lettering that has a plain background all round, or else 0.

    Such cards differ only in their lettering, so that is what must be described.
    """
    height, width, _ = rgb.shape
    _, upper, _, lower = _sides(rgb[:, across : width - across])
    ticker = int(height * TICKER)
    top, bottom = (_Bar(side, TOP_SPAN, tolerance) for side in (upper, lower[ticker:]))
    if not all(bar.depth and bar.is_like(background) for bar in (top, bottom)):
        return 0
    least = max(SLIMMEST * (1 - 2 * across / width), 0.12)
    return min(top.depth, ticker + bottom.depth, int(height * (1 - least) / 2))


def _margins(rgb: np.ndarray, tolerance: int, share: float) -> tuple[Box, bool]:
    """What one round takes off each side, and whether that leaves mere lettering."""
    height, width, _ = rgb.shape
    sides, widest = _sides(rgb), width * 2 // 5
    left, right = (_Bar(side, SIDE_SPAN, tolerance) for side in sides[::2])
    across = min(left.depth, right.depth, widest)
    if across and left.is_like(right) and (down := _card_depth(rgb, across, left, tolerance)):
        return (across, down, across, down), not left.is_straight(across)

    across = min(_pair(left, right), widest)
    rows = _sides(rgb[:, across : width - across])[1::2]
    top, bottom = (_Bar(side, TOP_SPAN, tolerance) for side in rows)
    down = min(_pair(top, bottom), height * 2 // 5)
    if not across and not down and any(frame := _frame(sides, share)):
        return frame, False
    # A clean top bar stands for both, as subtitles or a ticker may cover the bottom one.
    if top.black and down < top.depth <= height // 4 and top.is_straight(top.depth):
        down = top.depth
    return (across, down, across, down), False


def nested_boxes(rgb: np.ndarray, tolerance: int = 10, share: float = 0.55) -> list[Box]:
    """The whole frame, then what is left after each border is taken off.

    `tolerance` is how far a bar's colour may vary, and `share` is how much of each side of a
    squeezed picture must stand out from its frame.
    """
    height, width, _ = rgb.shape
    boxes = [(0, 0, width, height)]
    for _ in range(ROUNDS):
        left, top, right, bottom = boxes[-1]
        margins, lettering = _margins(rgb[top:bottom, left:right], tolerance, share)
        # The line next to a border is a blend of both.
        west, north, east, south = (margin + (margin > 0) for margin in margins)
        box = (left + west, top + north, right - east, bottom - south)
        if not any(margins) or box[2] - box[0] < width // 6 or box[3] - box[1] < height // 10:
            break
        boxes.append(box)
        if lettering:
            break
    return boxes


def is_artwork(rgb: np.ndarray, plain: Box, outer: Box) -> bool:
    """Whether a plain box is a shape on the card `outer`, and no blank picture in a border."""
    left, top, right, bottom = plain
    floats = left > outer[0] and top > outer[1] and right < outer[2] and bottom < outer[3]
    if not floats and rgb[(top + bottom) // 2, (left + right) // 2].max() <= BLACK:
        return False  # a fade to black in a squeeze-back
    # What lies round it, away from blended edges and from where logos and tickers go.
    width, height = outer[2] - outer[0], outer[3] - outer[1]
    is_round = np.zeros(rgb.shape[:2], bool)
    upper, lower = outer[1] + int(height * TOP_SPAN[0]), outer[3] - int(height * TICKER) - DIRTY
    is_round[upper:lower, outer[0] + DIRTY : outer[2] - DIRTY] = True
    is_round[outer[1] + DIRTY : upper, outer[0] + width // 4 : outer[2] - width // 4] = True
    blend = 2 * DIRTY
    is_round[max(top - blend, 0) : bottom + blend, max(left - blend, 0) : right + blend] = False
    ground = rgb[is_round]
    if not len(ground):
        return False
    return bool(np.ptp(ground, axis=0).max() > 2 * STEP or (floats and ground.max() > BLACK))
