"""Picture preparation, the same for examples and broadcasts."""

import numpy as np
from PIL import Image

from stbfilter.descriptors import layout
from stbfilter.descriptors.borders import Box, is_artwork, nested_boxes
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
        for depth in reversed(range(1, len(self.boxes))) if self.flat else ():
            outer = self.boxes[depth - 1]
            window = self.window_of(outer)
            if is_artwork(picture.rgb, self.box, outer) and not layout.is_flat(window):
                self.boxes, self.box = self.boxes[:depth], outer
                self.window, self.flat = window, False
                break

    @property
    def rgb(self) -> np.ndarray:
        """The picture at the analysis size."""
        return np.array(self._image.resize(ANALYSIS_SIZE, Image.Resampling.BILINEAR, self.box))

    def window_of(self, box: Box, across: float = 1.0, down: float = 1.0) -> np.ndarray:
        return layout.window_of(self._grey, box, across, down)
