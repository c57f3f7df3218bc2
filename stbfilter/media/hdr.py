"""High dynamic range and wide gamut pictures, brought down to ordinary television."""

from functools import cache

import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

_PQ, _HLG = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
_WHITE_NITS = 203  # BT.2408: the level of graphics and of up-converted white
_HLG_PEAK_NITS = 1000
_GAMMA = 2.4  # BT.1886
_KNEE = 0.8  # of white; brighter light is squeezed into the rest of the range
_LEVEL_BITS = 12
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(  # BT.2407, section 2.2
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    np.float32,
)


def needs_mapping(transfer: int, primaries: int) -> bool:
    return transfer in (_PQ, _HLG) or primaries == ColorPrimaries.BT2020


def to_standard(rgb48: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Map 16-bit coded R'G'B' to 8-bit BT.709."""
    light = _light_of_levels(transfer)[rgb48 >> (16 - _LEVEL_BITS)]
    if transfer == _HLG:
        # The display's part of HLG (BT.2100 table 5): system gamma 1.2, on luminance.
        gain = (light @ _BT2020_LUMINANCE) ** 0.2 * (_HLG_PEAK_NITS / _WHITE_NITS)
        light *= gain[..., None]
    if primaries != ColorPrimaries.BT709:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    if transfer in (_PQ, _HLG):
        light *= _highlight_gain(light)[..., None]
    return (np.minimum(light, 1) ** (1 / _GAMMA) * 255 + 0.5).astype(np.uint8)


def _highlight_gain(light: np.ndarray) -> np.ndarray:
    """One factor for a pixel's three channels, so that a highlight keeps its hue."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    excess, room = peak - _KNEE, 1 - _KNEE
    return (_KNEE + room * excess / (excess + room)) / peak


@cache
def _light_of_levels(transfer: int) -> np.ndarray:
    """Linear light for each coded level, with white at 1; for HLG, the light of the scene."""
    signal = np.linspace(0, 1, 1 << _LEVEL_BITS)
    if transfer == _PQ:  # BT.2100 table 4
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) * 10000 / _WHITE_NITS
    elif transfer == _HLG:  # BT.2100 table 5
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        light = signal**_GAMMA
    return light.astype(np.float32)
