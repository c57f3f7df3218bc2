"""A picture's description: every descriptor of the prepared picture."""

import numpy as np

from stbfilter.descriptors import color_structure, edge_histogram, layout, markov, scalable_color
from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.picture import Prepared


def describe(picture: Picture) -> np.void:
    prepared = Prepared(picture)
    rgb = prepared.rgb
    description = np.zeros(1, DESCRIPTION)[0]
    description["layout"] = layout_of(prepared)
    description["scalable_color"] = scalable_color.extract(rgb)
    description["color_structure"] = color_structure.extract(rgb)
    description["edge_histogram"] = edge_histogram.extract(rgb)
    description["markov"] = markov.extract(rgb)
    description["flat"] = prepared.flat
    return description


def layout_of(prepared: Prepared) -> np.ndarray:
    vector = layout.extract(prepared.window[None])[0]
    if prepared.flat:
        vector[:] = layout.NEUTRAL  # what there is, is noise scaled up
    return vector
