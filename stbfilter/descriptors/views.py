"""An example as it might air. Describing the example many times costs the broadcast nothing."""

import numpy as np

from stbfilter.descriptors import layout
from stbfilter.descriptors.borders import Box, nested_boxes
from stbfilter.descriptors.catalog import Picture
from stbfilter.descriptors.picture import Prepared

ZOOMS = (0.94, 0.88, 0.82, 1.06)  # the last is for an example that was itself cropped a little
MIRRORED_ZOOM = 0.91
CENTRE_CUT = 0.75  # 16:9 shown as 4:3, or the other way round
OTHER_BOXES = 2


def layout_views(picture: Picture, prepared: Prepared) -> np.ndarray:
    """Layout vectors, always as many: the picture itself first, then its alterations."""
    box = prepared.box
    wide = picture.aspect * (box[2] - box[0]) / (box[3] - box[1]) > 1.5 * _shape(prepared.boxes[0])
    windows = [
        prepared.window,
        *(prepared.window_of(box, zoom, zoom) for zoom in ZOOMS),
        prepared.window_of(box, *((CENTRE_CUT, 1) if wide else (1, CENTRE_CUT))),
        prepared.window[:, ::-1],
        prepared.window_of(box, MIRRORED_ZOOM, MIRRORED_ZOOM)[:, ::-1],
    ]
    others = [prepared.window_of(other) for other in _other_boxes(picture, prepared)]
    # Two flat windows would match each other, whatever the pictures around them.
    others = [window for window in others if not layout.is_flat(window)]
    windows += (others + [prepared.window] * OTHER_BOXES)[:OTHER_BOXES]
    return layout.extract(np.array(windows))


def _other_boxes(picture: Picture, prepared: Prepared) -> list[Box]:
    """Where a border is doubtful, noise or a change of level can tip the decision either way."""
    eager = nested_boxes(picture.rgb, tolerance=16, share=0.4)
    wary = nested_boxes(picture.rgb, tolerance=6, share=0.7) if len(prepared.boxes) > 1 else []
    chosen = [prepared.box]
    for box in [eager[-1], *wary[-1:], *reversed(prepared.boxes)]:
        if all(max(abs(a - b) for a, b in zip(box, old, strict=True)) > 3 for old in chosen):
            chosen.append(box)
    return chosen[1 : 1 + OTHER_BOXES]


def _shape(box: Box) -> float:
    return (box[2] - box[0]) / (box[3] - box[1])
