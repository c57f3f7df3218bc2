"""Made-up descriptions that drift and cut as footage does, and streams of them."""

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.scalable_color import LIMIT
from stbfilter.metadata.annotator import Annotator

# Lowest and highest value, and the spread between scenes, which is about that of real footage.
_FIELDS = {
    "layout": (0, 255, 20),
    "scalable_color": (-LIMIT, LIMIT, 12),
    "color_structure": (0, 255, 35),
    "edge_histogram": (0, 7, 2),
    "markov": (0, 63, 10),
}


def drifting(seed, count, scenes=6):
    """Descriptions that move about within a few scenes, and now and then cut between them."""
    rng = np.random.default_rng(seed)
    scene = rng.integers(0, scenes, count)[np.cumsum(rng.random(count) < 0.1) % count]
    pace = rng.choice([0, 0.03, 0.1, 0.3], count)[:, None]
    descriptions = np.zeros(count, DESCRIPTION)
    for name, (low, high, spread) in _FIELDS.items():
        size = DESCRIPTION[name].shape[0]
        wander = np.sin(np.cumsum(pace * rng.normal(size=(count, size)), axis=0))
        values = (low + high) / 2 + spread * (rng.normal(size=(scenes, size))[scene] + wander * 0.7)
        descriptions[name] = values.round().clip(low, high)
    descriptions["flat"] = rng.random(count) < 0.03
    return descriptions


def pivoted(descriptions, annotator=None):
    annotator = annotator or Annotator()
    frames = [annotator.sframe(description, i / 5) for i, description in enumerate(descriptions)]
    return np.frombuffer(bytearray().join(frame.tobytes() for frame in frames), frames[0].dtype)
