"""Runs every kernel of reception once. One compiled later would hold up the sockets."""

import logging
from threading import Timer

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.engine import matcher
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.multiplex import Multiplex
from stbfilter.engine.reception import Delivery
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.packet import Packetizer, as_packets
from stbfilter.ts.pes import METADATA_STREAM_ID, build_pes, stamped_units
from stbfilter.ts.psi import H264, KLV_REGISTRATION, PRIVATE_PES, Pmt, Stream, build_pat, build_pmt
from stbfilter.ts.rtp import build_rtp_header

log = logging.getLogger(__name__)

_PMT_PID, _VIDEO_PID, _METADATA_PID = 0x1000, 0x100, 0x101
_SLOW_S = 10  # kernels that were kept load sooner


def warm_up() -> None:
    notice = Timer(
        _SLOW_S, log.info, ["still starting: a first start compiles for a minute or two"]
    )
    notice.start()
    try:
        _run_kernels()
    finally:
        notice.cancel()


def _run_kernels() -> None:
    matcher.warm_up()
    multiplex = Multiplex(delivery=Delivery.DATAGRAMS)
    multiplex.follow(matcher.Matcher(FilterSet()))
    packets = _stream()
    # RTP with a gap in it, so that a datagram is held back and later released.
    for sequence in (0, 1, 2, 4):
        datagram = np.frombuffer(bytearray(build_rtp_header(sequence, 0, 1) + packets), np.uint8)
        multiplex.feed_datagrams(datagram[None], np.array([len(datagram)], np.int32), 0.0)
    multiplex.collect(10.0)
    multiplex.collect(20.0)
    multiplex.feed_bytes(packets[:-100], 10.0)
    stamped_units(as_packets(packets))


def _stream() -> bytes:
    streams = Stream(H264, _VIDEO_PID), Stream(PRIVATE_PES, _METADATA_PID, KLV_REGISTRATION)
    item = Annotator().annotate(np.zeros(1, DESCRIPTION)[0])
    return (
        Packetizer(0).sections(build_pat({1: _PMT_PID}))
        + Packetizer(_PMT_PID).sections(build_pmt(Pmt(1, _VIDEO_PID, streams)))
        + Packetizer(_VIDEO_PID).pes(build_pes(0xE0, b"\0\0\0\1\x65\x88\x80" + bytes(300), 0))
        + Packetizer(_METADATA_PID).pes(build_pes(METADATA_STREAM_ID, item, 0))
    )
