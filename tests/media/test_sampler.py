from fractions import Fraction

import av
import numpy as np
import pytest

from stbfilter.media.frames import Converter
from stbfilter.media.sampler import SHORTCUTS, Sampler
from tests.support import footage

CELL = 18000


def demux(path):
    """The codec, and a payload and PTS for each coded picture."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        packets = [(bytes(p), p.pts) for p in container.demux(stream) if p.size]
        return stream.codec_context.name, packets


def sample(codec, packets):
    sampler = Sampler(codec)
    found = [item for packet in packets for item in sampler.feed(*packet)]
    return {pts: picture.rgb.tobytes() for pts, picture in [*found, *sampler.flush()]}


def first_of_each_cell(path):
    """The oracle: decode everything."""
    cells, converter = {}, Converter()
    with av.open(path) as container:
        decoder = container.streams.video[0].codec_context
        decoder.options = dict(SHORTCUTS.get(decoder.name, {}))
        for frame in container.decode(video=0):
            if frame.pts // CELL not in cells:
                cells[frame.pts // CELL] = frame.pts, converter.picture(frame).rgb.tobytes()
    return dict(cells.values())


@pytest.fixture(scope="module", params=["libx264", "mpeg2video", "libx265"])
def path(request, tmp_path_factory):
    open_gop = {"x264-params": "open-gop=1"} if request.param == "libx264" else {}
    path = tmp_path_factory.mktemp("video") / "a.ts"
    return footage.video(path, [(2, 3)], codec=request.param, codec_options=open_gop)


def test_skipping_work_changes_no_s_frame(path):
    assert sample(*demux(path)) == first_of_each_cell(path)


def test_hevc_temporal_layers_keep_what_they_refer_to(tmp_path):
    options = {"x265-params": "log-level=none:temporal-layers=3:bframes=3", "bf": "3"}
    path = footage.video(tmp_path / "a.ts", [(2, 2)], codec="libx265", codec_options=options)
    assert sample(*demux(path)) == first_of_each_cell(path)


@pytest.mark.parametrize("fps", [2, 7, Fraction(24000, 1001), Fraction(30000, 1001), 50])
def test_s_frames_are_chosen_by_time_and_not_by_count(tmp_path, fps):
    path = footage.video(tmp_path / "a.ts", [(2, 3)], fps=fps, size=(160, 90))
    stamps = list(sample(*demux(path)))
    assert len(stamps) == pytest.approx(3 * min(5, fps), abs=1)
    assert max(np.diff(stamps)) < CELL + 90000 / fps


def test_field_coded_pictures_are_decoded_whole(shared_data):
    path = shared_data / "captures/spts_1080i_ac3_subs.ts"
    codec, packets = demux(path)
    with av.open(path) as container:
        decoder, converter = container.streams.video[0].codec_context, Converter()
        decoder.options, everything = dict(SHORTCUTS["h264"]), {}
        for packet in container.demux(video=0):
            try:
                everything |= {f.pts: converter.picture(f).rgb for f in decoder.decode(packet)}
            except av.InvalidDataError:
                assert not everything
    found = sample(codec, packets)
    assert len(found) >= 12
    assert set(np.diff(list(found))[3:]) == {CELL}
    assert all(rgb == everything[pts].tobytes() for pts, rgb in found.items())


@pytest.mark.parametrize("lost", [1, 9, 24])
def test_a_late_joiner_gets_the_same_s_frames_and_no_grey_ones(path, lost):
    codec, packets = demux(path)
    headers = packets[0][0][: 200 if codec != "mpeg2video" else 22]  # so that decoding can start
    late = sample(codec, [(headers, None), *packets[lost:]][codec != "mpeg2video" :])
    whole = sample(codec, packets)
    assert len(late) >= 5
    assert list(late.items())[1:] == list(whole.items())[1 - len(late) :]
    pts, rgb = next(iter(late.items()))
    shown = footage.picture(2, (pts - min(whole)) / 90000).ravel()
    assert np.abs(np.frombuffer(rgb, np.uint8).astype(int) - shown).mean() < 6


def test_a_pes_may_hold_part_of_a_picture(path):
    codec, packets = demux(path)
    halves = [h for data, pts in packets for h in ((data[:9], pts), (b"", None), (data[9:], None))]
    assert sample(codec, halves) == sample(codec, packets)


def test_a_pes_may_hold_several_pictures(path):
    codec, packets = demux(path)
    groups = [packets[start : start + 5] for start in range(0, len(packets), 5)]
    joined = [(b"".join(data for data, _ in group), group[0][1]) for group in groups]
    assert sample(codec, joined) == sample(codec, packets)


def test_time_stamps_wrap_and_jump(path):
    codec, packets = demux(path)
    start = min(pts for _, pts in packets)
    shifts = (2**33 - start - 90000, 1800000, 900000)
    moved = [(data, (pts + shift) % 2**33) for shift in shifts for data, pts in packets]
    assert len(sample(codec, moved)) == pytest.approx(45, abs=3)


def test_decoding_recovers_from_garbage(path):
    codec, packets = demux(path)
    random = np.random.default_rng(1)
    garbage = [(b"\0\0\1" + random.bytes(500), int(random.integers(2**33))) for _ in range(200)]
    found = sample(codec, packets[:10] + garbage + packets[10:])
    assert list(found.items())[-4:] == list(sample(codec, packets).items())[-4:]


@pytest.mark.parametrize("lost_gops", [1, 5])
def test_s_frames_stay_in_order_after_a_gap_with_no_idr_picture(tmp_path, lost_gops):
    options = {"x264-params": "open-gop=1"}
    path = footage.video(tmp_path / "a.ts", [(2, 9)], size=(160, 90), codec_options=options)
    codec, packets = demux(path)
    keys = [index for index, (data, _) in enumerate(packets) if b"\0\0\1\x67" in data]
    found = sample(codec, packets[: keys[1]] + packets[keys[1 + lost_gops] :])
    assert len(found) == pytest.approx(5 * (9 - lost_gops), abs=2)
    assert list(found) == sorted(found)


def test_decoding_resumes_at_once_after_a_splice_with_no_idr_picture(shared_data):
    codec, packets = demux(shared_data / "captures/spts_1080i_ac3_subs.ts")
    lap = packets[next(i for i, (data, _) in enumerate(packets) if b"\0\0\1\x67" in data) :]
    again = [(data, pts and pts + 3 * 90000) for data, pts in lap[:40]]
    assert sum(pts >= again[0][1] for pts in sample(codec, lap + again)) >= 5


def test_grey_is_the_luma_of_the_picture_in_full_range():
    frame = av.VideoFrame.from_ndarray(footage.picture(1), "rgb24").reformat(format="yuv420p")
    converter = Converter()
    expected = converter.picture(frame).rgb @ [0.299, 0.587, 0.114]
    assert np.abs(converter.grey(frame, 320, 180) - expected).mean() < 2
    assert converter.grey(frame, 100, 50).shape == (50, 100)
