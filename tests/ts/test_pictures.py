import av
import numpy as np
import pytest

from stbfilter.ts.framing import Framer
from stbfilter.ts.guess import guess_pmt
from stbfilter.ts.keyframes import DEPENDENT, RANDOM_ACCESS, UNDECIDED, classify
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import NULL_PACKET, as_packets, build_packet
from stbfilter.ts.pictures import PictureFinder
from stbfilter.ts.psi import H264, HEVC, MPEG2_VIDEO


@pytest.mark.parametrize(
    ("stream_type", "units", "expected"),
    [
        (H264, "674200 658880", RANDOM_ACCESS),
        (H264, "674200 418880", RANDOM_ACCESS),  # an I slice
        (H264, "674200 060601c480 419a00", RANDOM_ACCESS),  # a recovery point
        (H264, "674200 060003000003010601c480 419a00", RANDOM_ACCESS),  # behind another message
        (H264, "674200 060502060680 419a00", DEPENDENT),
        (H264, "674200 419a00", DEPENDENT),
        (H264, "09f0 658880", DEPENDENT),  # no parameters to decode it with
        (H264, "674200 060502", UNDECIDED),
        (HEVC, "4201ff 2601ff", RANDOM_ACCESS),
        (HEVC, "4201ff 2a01ff", RANDOM_ACCESS),  # CRA
        (HEVC, "4201ff 0201ff", DEPENDENT),
        (MPEG2_VIDEO, "b3ffff 00000f", RANDOM_ACCESS),
        (MPEG2_VIDEO, "b3ffff 000017", DEPENDENT),
    ],
)
def test_random_access_is_read_from_the_headers(stream_type, units, expected):
    data = bytearray.fromhex("".join("000001" + unit for unit in units.split()))
    assert classify(np.frombuffer(data, np.uint8), stream_type) == expected


@pytest.mark.parametrize(
    "name",
    ["nopsi_1440x1080i", "spts_576i_mpeg2_subs", "spts_1080i_seg0", "hevc_360p", "pts_wrap"],
)
def test_key_pictures_are_those_that_ffmpeg_finds_even_without_tables(shared_data, name):
    path = shared_data / "captures" / f"{name}.ts"
    packets = Framer().feed(path.read_bytes())
    pmt = guess_pmt(packets)
    finder, marks, at = PictureFinder(pmt, pmt.video.pid), [], 0
    while at < len(packets):
        at += finder.feed(packets[at : at + 999], at, 0.0)
        marks += finder.take()[0]
    with av.open(path) as container:
        keys = [each.pts % 2**33 for each in container.demux(video=0) if each.is_keyframe]
    assert [mark[1] for mark in marks if mark[-1]] == keys


def test_each_kind_of_damage_is_counted():
    good = [build_packet(0x100, counter, b"x") for counter in (0, 1, 1, 3)]
    flagged = build_packet(0x100, 9, b"x", adaptation=b"\x80")
    corrupt, scrambled = b"\x47\x81\0\x10" + bytes(184), b"\x47\x02\0\x90" + bytes(184)
    monitor = Monitor()
    monitor.drop([0x200])
    kept = monitor.feed(as_packets(b"".join([NULL_PACKET, corrupt, *good, scrambled, flagged])))
    assert kept.tobytes() == b"".join([*good, flagged])
    assert monitor.counts == {**dict.fromkeys(monitor.counts, 1), "packets": 8}
    assert (monitor.traffic(0x100), monitor.traffic(0x200)) == ((5, 0), (0, 1))
