"""Dot plots with their alignments (Yeh and Cheng, figure 7)."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from stbfilter.atomic import whole_file
from stbfilter.engine.examples import ClipExample
from stbfilter.search.frames import by_programme
from stbfilter.search.index import Index
from stbfilter.search.query import Match

MOST_PLOTS, ACROSS = 12, 3
SIDE, MARGIN = 400, 44
_PAPER, _INK, _ALIGNED = "white", "#222222", "#00b85c"


def draw(path: Path, kind: str, query: ClipExample, matches: list[Match], index: Index) -> None:
    """Write a plot for each of the best matches, in the Pillow format `kind`."""
    plots = [_plot(query, match, index) for match in matches[:MOST_PLOTS]]
    width, height = plots[0].size
    rows = -(-len(plots) // ACROSS)
    sheet = Image.new("RGB", (width * min(len(plots), ACROSS), height * rows), _PAPER)
    for number, plot in enumerate(plots):
        sheet.paste(plot, (number % ACROSS * width, number // ACROSS * height))
    with whole_file(path) as file:
        sheet.save(file, kind)


def _plot(query: ClipExample, match: Match, index: Index) -> Image.Image:
    """The video runs to the right and the query downwards. A long video is cut to its matches."""
    start_s = max(min(each.start_s for each in match.stretches) - query.duration_s, 0)
    end_s = min(max(each.end_s for each in match.stretches) + query.duration_s, match.duration_s)
    frames = by_programme(index.frames(match.video))[match.program]
    at = np.searchsorted(frames["time_s"], np.linspace(start_s, end_s, SIDE), "right") - 1
    plot = Image.new("RGB", (SIDE + 2 * MARGIN, SIDE + 2 * MARGIN), _PAPER)
    plot.paste(_dots(query, frames[at], index.library.radius), (MARGIN, MARGIN))

    def point(time_s: float, query_s: float | None) -> tuple[float, float]:
        across, down = (time_s - start_s) / (end_s - start_s), (query_s or 0) / query.duration_s
        return MARGIN + across * SIDE, MARGIN + down * SIDE

    pen, font = ImageDraw.Draw(plot), ImageFont.load_default(13)
    for trace in match.traces:
        steps = [point(each.end_s, each.clip_end_s) for each in trace]
        pen.line([point(trace[-1].start_s, trace[-1].clip_start_s), *steps], _ALIGNED, 3)
    far = MARGIN + SIDE
    pen.text((MARGIN, MARGIN - 22), ascii(match.video.name)[1:-1][:60], _INK, font, "ls")
    pen.text((MARGIN, MARGIN - 4), f"{start_s:.0f} s", _INK, font, "ls")
    pen.text((far, MARGIN - 4), f"{end_s:.0f} s", _INK, font, "rs")
    pen.text((MARGIN - 4, MARGIN), "query", _INK, font, "rt")
    pen.text((MARGIN - 4, far), f"{query.duration_s:.0f} s", _INK, font, "rs")
    return plot


def _dots(query: ClipExample, frames: np.ndarray, radius: int) -> Image.Image:
    """Black where frames do not match, and the lighter the nearer they are."""
    columns = frames["layout"].astype(np.int16)
    shades = np.zeros((SIDE, SIDE), np.uint8)
    for y, frame in enumerate(np.arange(SIDE) * len(query.frames) // SIDE):
        distances = np.abs(query.frames[frame, :, None] - columns).sum(2).min(0)
        near = (distances <= radius) & ~frames["flat"] & ~query.flat[frame]
        shades[y, near] = 255 - distances[near] * 200 // radius
    return Image.fromarray(shades)
