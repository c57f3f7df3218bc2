"""A picture's description: every descriptor of the prepared picture."""

from collections.abc import Container

import numpy as np

from stbfilter.descriptors import color_structure, edge_histogram, layout, markov, scalable_color
from stbfilter.descriptors.catalog import DESCRIPTION, Picture
from stbfilter.descriptors.picture import Prepared

_OF_COLOURS = {
    "scalable_color": scalable_color.extract,
    "color_structure": color_structure.extract,
    "edge_histogram": edge_histogram.extract,
    "markov": markov.extract,
}


def describe(picture: Picture, descriptors: Container[str] = _OF_COLOURS) -> np.void:
    """The layout, and those of the other descriptors that are named."""
    prepared = Prepared(picture)
    description = np.zeros(1, DESCRIPTION)[0]
    description["layout"] = layout_of(prepared)
    if names := [name for name in _OF_COLOURS if name in descriptors]:
        rgb = prepared.rgb
        for name in names:
            description[name] = _OF_COLOURS[name](rgb)
    description["flat"] = prepared.flat
    return description


def layout_of(prepared: Prepared) -> np.ndarray:
    vector = layout.extract(prepared.window[None])[0]
    if prepared.flat:
        vector[:] = layout.NEUTRAL  # what there is, is noise scaled up
    return vector
