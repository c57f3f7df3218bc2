"""Picture preparation, the same for examples and broadcasts."""

import numpy as np
from PIL import Image

from stbfilter.descriptors import layout
from stbfilter.descriptors.borders import Box, nested_boxes
from stbfilter.descriptors.catalog import Picture

ANALYSIS_SIZE = (256, 144)


class Prepared:
    """A picture without its borders, or any other box of it."""

    def __init__(self, picture: Picture) -> None:
        self._image = Image.fromarray(picture.rgb)
        self._grey = self._image.convert("F")
        self.boxes = nested_boxes(picture.rgb)
        self.box = self.boxes[-1]
        self.window = self.window_of(self.box)
        self.flat = layout.is_flat(self.window)

    @property
    def rgb(self) -> np.ndarray:
        """The picture at the analysis size."""
        return np.array(self._image.resize(ANALYSIS_SIZE, Image.Resampling.BILINEAR, self.box))

    def window_of(self, box: Box, across: float = 1.0, down: float = 1.0) -> np.ndarray:
        """What the layout descriptor reads of a box, or of a central share of it."""
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        width, height = (box[2] - box[0]) * across, (box[3] - box[1]) * down
        left, top, right, bottom = (share - 0.5 for share in layout.WINDOW)
        window = (x + left * width, y + top * height, x + right * width, y + bottom * height)
        size = (layout.WIDTH, layout.HEIGHT)
        return np.asarray(self._grey.resize(size, Image.Resampling.BILINEAR, window))
