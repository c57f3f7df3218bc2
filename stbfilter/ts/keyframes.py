"""Whether a decoder can start at a picture, judged by the headers before its first slice."""

import numpy as np

from stbfilter.jit import borrowing_kernel, inlined
from stbfilter.ts.psi import DIGICIPHER_VIDEO, H264, HEVC, MPEG1_VIDEO, MPEG2_VIDEO

UNDECIDED, DEPENDENT, RANDOM_ACCESS = -1, 0, 1
KNOWN_TYPES = (MPEG1_VIDEO, MPEG2_VIDEO, DIGICIPHER_VIDEO, H264, HEVC)
_RECOVERY_POINT = 6  # H.264, D.1.1


@inlined
def _has_recovery_point(sei: np.ndarray) -> bool:
    """Walk the messages of an H.264 SEI unit (7.3.2.3.1), which ends at the next start code."""
    zeros = kind = size = skip = 0
    in_kind = True
    for raw in sei:
        byte = raw & 0xFF
        if zeros >= 2 and byte <= 3:
            if byte < 3:
                break
            zeros = 0
            continue  # an emulation prevention byte
        zeros = zeros + 1 if byte == 0 else 0
        if skip:
            skip -= 1
        elif in_kind:
            kind += byte
            in_kind = byte == 0xFF
            if kind == _RECOVERY_POINT:
                return True
        else:
            size += byte
            if byte != 0xFF:
                skip, kind, size, in_kind = size, 0, 0, True
    return False


@inlined
def _is_first_intra_slice(byte: int) -> bool:
    """first_mb_in_slice is 0 and slice_type is 2 or 7, as Exp-Golomb codes (H.264, 7.3.3)."""
    return byte >> 4 == 0b1011 or byte == 0b10001000


@borrowing_kernel
def classify(data: np.ndarray, stream_type: int) -> int:
    """RANDOM_ACCESS needs the sequence's parameters, and then an I picture, an IDR, a recovery
    point or an IRAP picture. UNDECIDED means that `data` ends before the first slice."""
    has_parameters = recovers = False
    for at in range(3, len(data) - 2):
        if data[at - 1] != 1 or data[at - 2] or data[at - 3]:
            continue
        if stream_type == H264:
            kind = data[at] & 0x1F
            has_parameters |= kind == 7
            if kind == 6 and _has_recovery_point(data[at + 1 :]):
                recovers = True
            if 1 <= kind <= 5:
                opens = kind == 5 or recovers or _is_first_intra_slice(data[at + 1])
                return RANDOM_ACCESS if has_parameters and opens else DEPENDENT
        elif stream_type == HEVC:
            kind = data[at] >> 1 & 0x3F
            has_parameters |= kind == 33
            if kind < 32:
                return RANDOM_ACCESS if has_parameters and 16 <= kind <= 23 else DEPENDENT
        elif data[at] == 0xB3:
            has_parameters = True
        elif data[at] == 0:
            return RANDOM_ACCESS if has_parameters and data[at + 2] >> 3 & 7 == 1 else DEPENDENT
    return UNDECIDED
