"""Importing this loads or compiles the head-end's kernels, before any packet has to wait for them.

Processes that are forked afterwards share them.
"""

import numpy as np

from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.descriptors.describe import describe
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.framing import Framer
from stbfilter.ts.packet import NULL_PACKET
from stbfilter.ts.pes import PesReader
from stbfilter.ts.rtp import Unwrapper
from stbfilter.ts.tables import Tables


def _load_kernels() -> None:
    blocks = np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8)
    rgb = blocks[np.arange(PICTURE_HEIGHT) * 9 // PICTURE_HEIGHT]
    rgb = np.ascontiguousarray(rgb[:, np.arange(PICTURE_WIDTH) * 16 // PICTURE_WIDTH])
    Annotator().annotate(describe(Picture(rgb, 16 / 9)))
    packets = Framer().feed(NULL_PACKET * 7, final=True)
    list(Tables().feed(packets))
    PesReader(0).feed(packets)
    Unwrapper().feed(packets, np.empty(0, np.int32), 0.0)


_load_kernels()
