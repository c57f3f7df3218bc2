"""Picture preparation, the same for examples and broadcasts."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from stbfilter.descriptors import layout
from stbfilter.descriptors.borders import Box, nested_boxes
from stbfilter.descriptors.catalog import Picture

ANALYSIS_SIZE = (256, 144)


class Prepared(NamedTuple):
    rgb: np.ndarray
    """The picture without its borders, at the analysis size."""
    window: np.ndarray
    """The grey part that the layout descriptor reads."""
    flat: bool


def prepare(picture: Picture) -> Prepared:
    box = nested_boxes(picture.rgb)[-1]
    image = Image.fromarray(picture.rgb)
    window = grey_window(image.convert("F"), box)
    rgb = np.array(image.resize(ANALYSIS_SIZE, Image.Resampling.BILINEAR, box))
    return Prepared(rgb, window, is_flat(window))


def grey_window(grey: Image.Image, box: Box, zoom: float = 1.0) -> np.ndarray:
    """The layout window of a box, or of its central share `zoom`."""
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    width, height = (box[2] - box[0]) * zoom, (box[3] - box[1]) * zoom
    left, top, right, bottom = (share - 0.5 for share in layout.WINDOW)
    window = (x + left * width, y + top * height, x + right * width, y + bottom * height)
    return np.asarray(grey.resize((layout.WIDTH, layout.HEIGHT), Image.Resampling.BILINEAR, window))


def is_flat(window: np.ndarray) -> bool:
    return bool(window.std() < 1.5)
