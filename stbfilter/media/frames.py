"""The one conversion from a decoded frame to a Picture, for broadcasts and examples alike."""

import numpy as np
from av import AVRational, VideoFrame
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.media import hdr

MAX_FRAME_PIXELS = 8192 * 4352
DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS)}

_SCALING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT
_LUMA_WEIGHTS = np.array([0.2126, 0.7152, 0.0722], np.float32)  # BT.709
# By matrix_coefficients, H.273 table 4.
_MATRICES = {
    1: Colorspace.ITU709,
    4: Colorspace.FCC,
    5: Colorspace.ITU601,
    6: Colorspace.ITU601,
    7: Colorspace.SMPTE240M,
    9: Colorspace.BT2020,
    10: Colorspace.BT2020,
}


class Converter:
    """Keeps the scaler's tables from frame to frame. Use it from one thread at a time."""

    def __init__(self) -> None:
        self._scaler = VideoReformatter()

    def picture(self, frame: VideoFrame, pixel_aspect: AVRational | None = None) -> Picture:
        """The frame as a viewer sees it: upright, in standard range and BT.709 colours."""
        aspect = frame.width * float(pixel_aspect or 1) / frame.height
        turned, row_step, column_step = _orientation(frame)
        if turned:
            rgb = self._scaled(frame, PICTURE_HEIGHT, PICTURE_WIDTH).swapaxes(0, 1)
            aspect = 1 / aspect
        else:
            rgb = self._scaled(frame, PICTURE_WIDTH, PICTURE_HEIGHT)
        return Picture(rgb[::row_step, ::column_step].copy(), aspect)

    def grey(self, frame: VideoFrame, width: int, height: int) -> np.ndarray:
        """The frame's full-range luma, upright, as (height, width) bytes."""
        turned, row_step, column_step = _orientation(frame)
        size = (height, width) if turned else (width, height)
        if hdr.needs_mapping(frame.color_trc, frame.color_primaries):
            luma = (self._scaled(frame, *size) @ _LUMA_WEIGHTS).round().astype(np.uint8)
        else:
            luma = self._scaler.reformat(
                frame,
                *size,
                "gray",
                dst_color_range=ColorRange.JPEG,
                interpolation=_SCALING,
                threads=1,
            ).to_ndarray()
        return (luma.T if turned else luma)[::row_step, ::column_step].copy()

    def _scaled(self, frame: VideoFrame, width: int, height: int) -> np.ndarray:
        wide = hdr.needs_mapping(frame.color_trc, frame.color_primaries)
        rgb = self._scaler.reformat(
            frame,
            width,
            height,
            "rgb48le" if wide else "gbrp",  # the same pixels as "rgb24", in half the time
            src_colorspace=_matrix(frame, wide),
            dst_color_range=ColorRange.JPEG,
            interpolation=_SCALING,
            threads=1,
        ).to_ndarray()
        return hdr.to_standard(rgb, frame.color_trc, frame.color_primaries) if wide else rgb


def _matrix(frame: VideoFrame, wide: bool) -> Colorspace:
    """The stated matrix, or else the one that players assume at this size."""
    if frame.colorspace in _MATRICES:
        return _MATRICES[frame.colorspace]
    if wide:
        return Colorspace.BT2020
    high_definition = frame.width >= 1280 or frame.height > 576
    return Colorspace.ITU709 if high_definition else Colorspace.ITU601


def _orientation(frame: VideoFrame) -> tuple[bool, int, int]:
    """From the display matrix: whether to swap the axes, then the step of rows and of columns."""
    # `frame.side_data` would tie the frame into a cycle, and hold its pixels until a collection.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    turned = abs(b) > abs(a)
    down, across = (b, c) if turned else (d, a)
    return turned, -1 if down < 0 else 1, -1 if across < 0 else 1
