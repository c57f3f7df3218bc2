"""Artwork with transparency may air on any ground, so it is described on a dark and a light one."""

from collections.abc import Sequence

import numpy as np
from av import AVRational, VideoFrame
from PIL import Image

from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.media.frames import Converter

EXTREMES = (0, 255)
"""Black, as television shows transparency, and white. The layout hardly sees contrast."""
SHADES = (*EXTREMES, 64, 192, 128)
"""For comparing levels."""
_VISIBLE = 40  # levels by which some channel must differ from the ground
_OPAQUE = 0.99  # the mean opacity above which the ground makes no difference


def on_grounds(
    image: Image.Image, alpha: Image.Image, shades: Sequence[int] = EXTREMES
) -> list[Image.Image]:
    """An RGB image on each shade of grey, except those on which it would vanish."""
    opacity, rgb = np.asarray(alpha), np.asarray(image)
    lightest, darkest = rgb.max(2), rgb.min(2)
    visible = [
        int(opacity[(lightest > shade + _VISIBLE) | (darkest < shade - _VISIBLE)].sum())
        for shade in shades
    ]
    grounds = [g for g, seen in zip(shades, visible, strict=True) if 2 * seen >= max(visible)]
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
