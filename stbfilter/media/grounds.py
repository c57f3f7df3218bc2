"""Artwork with transparency may air on any ground, so it is described on a dark and a light one."""

import numpy as np
from av import AVRational, VideoFrame
from PIL import Image

from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.media.frames import Converter

_GROUNDS = (0, 255)
_VISIBLE = 40  # levels by which some channel must differ from the ground
_OPAQUE = 0.99  # the mean opacity above which the ground makes no difference


def on_grounds(image: Image.Image, alpha: Image.Image) -> list[Image.Image]:
    """An RGB image on black, as television shows it, and on white; but not where it vanishes."""
    opacity, rgb = np.asarray(alpha), np.asarray(image)
    visible = [
        int(opacity[rgb.max(2) > _VISIBLE].sum()),
        int(opacity[rgb.min(2) < 255 - _VISIBLE].sum()),
    ]
    grounds = [g for g, seen in zip(_GROUNDS, visible, strict=True) if 2 * seen >= max(visible)]
    return [
        Image.composite(image, Image.new("RGB", image.size, (ground,) * 3), alpha)
        for ground in (grounds[:1] if _is_opaque(opacity) else grounds)
    ]


def frame_on_grounds(
    frame: VideoFrame, pixel_aspect: AVRational, converter: Converter
) -> list[Picture]:
    """One picture, or two if the frame has transparency."""
    has_alpha = frame.format.has_palette or any(each.is_alpha for each in frame.format.components)
    if not has_alpha or _is_opaque(_rgba(frame, PICTURE_WIDTH, PICTURE_HEIGHT)[..., 3]):
        return [converter.picture(frame, pixel_aspect)]
    image = Image.fromarray(_rgba(frame, 2 * PICTURE_WIDTH, 2 * PICTURE_HEIGHT))
    aspect = frame.width * float(pixel_aspect or 1) / frame.height
    return [
        Picture(np.array(shown.reduce(2)), aspect)
        for shown in on_grounds(image.convert("RGB"), image.getchannel("A"))
    ]


def _rgba(frame: VideoFrame, width: int, height: int) -> np.ndarray:
    return frame.to_ndarray(width=width, height=height, format="rgba", interpolation="AREA")


def _is_opaque(opacity: np.ndarray) -> bool:
    return bool(opacity.mean() > 255 * _OPAQUE)
