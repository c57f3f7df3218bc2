import io
from collections import defaultdict
from dataclasses import replace

import av
import numpy as np
import pytest

from stbfilter.engine.cuts import Padding
from stbfilter.engine.examples import ClipFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.media.examples import load_clip
from stbfilter.scan.transport import read_programmes
from stbfilter.ts.packet import Packetizer, as_packets, pids
from stbfilter.ts.psi import DIGICIPHER_VIDEO, build_pmt
from stbfilter.ts.tables import Tables
from tests.support import footage

PARTS = [(2, 1), (3, 4), (4, 1)]


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transport")
    clip = load_clip(footage.video(folder / "clip.mp4", [(3, 4)]), None)
    h264 = footage.video(folder / "h264.ts", PARTS, sound=True)
    mpeg2 = footage.video(folder / "mpeg2.ts", PARTS, sound=True, codec="mpeg2video")
    return FilterSet([ClipFilter("clip", clip)]), h264.read_bytes(), mpeg2.read_bytes()


def scanned(path, data, filters):
    path.write_bytes(data)
    airings, files = [], defaultdict(bytes)
    for _, update in read_programmes(path, filters, Padding(1, 60)):
        airings += [each for each in update.airings if each.airing.final]
        for piece in update.pieces:
            files[piece.cut.key] += piece.data
    return airings, files


def test_a_short_stretch_between_two_changes_of_codec_is_scanned_and_plays(media, tmp_path):
    filters, h264, mpeg2 = media
    airings, files = scanned(tmp_path / "failover.ts", h264 + mpeg2 + h264, filters)
    assert [each.airing.start_s for each in airings] == pytest.approx([1, 7, 13], abs=0.2)
    assert [each.airing.checked for each in airings] == [True] * 3
    for placed, codec in zip(airings, ["h264", "mpeg2video", "h264"], strict=True):
        with av.open(io.BytesIO(files[placed.cut.key])) as container:
            video = container.streams.video[0]
            assert (video.codec_context.name, container.start_time) == (
                codec,
                pytest.approx(video.start_time / 0.09, abs=1),
            )
            assert len(list(container.decode(video))) == pytest.approx(149, abs=1)
        assert placed.offset_s == pytest.approx(1, abs=0.2)


def test_mpeg_2_under_cable_s_stream_type_is_found_and_recorded_under_the_usual_one(
    media, tmp_path
):
    filters, _, mpeg2 = media
    packets, tables = as_packets(mpeg2), Tables()
    list(tables.feed(packets))
    pmt, pid = tables.pmts[1], tables.pmt_pids[1]
    streams = replace(pmt.video, stream_type=DIGICIPHER_VIDEO), *pmt.streams[1:]
    section = build_pmt(replace(pmt, streams=streams))
    packets[pids(packets) == pid] = as_packets(Packetizer(pid).sections(section))
    (placed,), files = scanned(tmp_path / "cable.ts", packets.tobytes(), filters)
    list((recorded := Tables()).feed(as_packets(files[1])))
    assert (placed.airing.whole, recorded.pmts[1].video) == (True, pmt.video)


@pytest.mark.parametrize("rich_s", [0, 12])
def test_no_picture_is_passed_over_at_a_low_or_a_falling_bit_rate(tmp_path, rich_s):
    def piece(**options):
        return footage.video(tmp_path / "piece.ts", [(3, 2)], 120, (32, 18), **options).read_bytes()

    rich, path = piece(mux_options={"muxrate": "16000000"}), tmp_path / "long.ts"
    path.write_bytes(rich * (rich_s // 2) + piece() * 110)
    times_s = np.concatenate(
        [each.frames["time_s"] for _, each in read_programmes(path, FilterSet())]
    )
    assert times_s[-1] > rich_s + 215
    assert np.diff(times_s).max() < 0.5
