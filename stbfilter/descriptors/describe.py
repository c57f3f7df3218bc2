"""A picture's description: every descriptor of the prepared picture."""

import numpy as np

from stbfilter.descriptors import color_structure, edge_histogram, layout, markov, scalable_color
from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.picture import prepare


def describe(picture: Picture) -> np.void:
    prepared = prepare(picture)
    description = np.zeros(1, DESCRIPTION)[0]
    description["layout"] = layout.extract(prepared.window[None])[0]
    description["scalable_color"] = scalable_color.extract(prepared.rgb)
    description["color_structure"] = color_structure.extract(prepared.rgb)
    description["edge_histogram"] = edge_histogram.extract(prepared.rgb)
    description["markov"] = markov.extract(prepared.rgb)
    description["flat"] = prepared.flat
    return description
