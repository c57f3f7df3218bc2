import socket
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.media import video
from stbfilter.media.video import probe, read_pictures
from tests.support import footage

RGB = footage.picture(3)
HDR = "zscale=tin=bt709:pin=bt709:min=gbr:rin=full:npl=203:m=bt2020nc:p=bt2020:r=limited:t="


def times(path, rate_hz=5):
    return [time_s for time_s, _ in read_pictures(path, rate_hz)]


def first_picture(path):
    return next(read_pictures(path, 5))[1]


def difference(picture, rgb=RGB):
    return np.abs(picture.rgb.astype(int) - rgb).mean()


@pytest.fixture
def encode(tmp_path, program):
    """Encode one known frame with the ffmpeg program, whose conversions are not ours."""

    def run(filters, pixels="yuv444p", *options):
        source = footage.still(tmp_path / "a.png", 3)
        command = [program("ffmpeg"), "-v", "error", "-i", source, "-vf", filters, *options]
        command += ["-pix_fmt", pixels, "-preset", "ultrafast", "-qp", "1", tmp_path / "a.mp4"]
        subprocess.run(command, check=True)
        return tmp_path / "a.mp4"

    return run


@pytest.mark.parametrize(
    "how",
    [
        ("scale=out_color_matrix=bt601",),
        ("scale=1280:720:flags=neighbor:out_color_matrix=bt709",),
        ("scale=out_color_matrix=bt709", "yuv444p", "-colorspace", "bt709"),
        ("scale=1280:720:flags=neighbor", "yuv420p", "-colorspace", "bt470bg"),
        ("scale=out_range=full", "yuvj444p"),
        ("scale=out_range=full", "yuv444p10le", "-color_range", "pc"),
        ("null", "yuv444p10le"),
    ],
    ids=["sd", "hd", "sd-709", "hd-601", "full", "full-10-bit", "10-bit"],
)
def test_matrix_range_and_depth_give_the_same_picture(encode, how):
    assert difference(first_picture(encode(*how))) < 1.5


@pytest.mark.parametrize("transfer", ["smpte2084", "bt2020-10"])
def test_hdr_and_wide_gamut_give_the_same_picture(encode, transfer):
    assert difference(first_picture(encode(f"format=gbrp,{HDR}{transfer}", "yuv444p10le"))) < 2


def test_hlg_gives_the_same_picture():
    from stbfilter.media.frames import Converter

    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    display = (RGB / 255) ** 2.4 @ np.transpose(to_bt2020) * 0.203
    scene = display / (display @ [0.2627, 0.678, 0.0593])[..., None] ** (1 / 6)
    high = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
    frame = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), format="rgb48le")
    frame.color_trc, frame.color_primaries = 18, 9
    assert difference(Converter().picture(frame)) < 1


def test_anamorphic_pixels_give_the_displayed_shape(encode):
    picture = first_picture(encode("scale=720:576,setdar=16/9"))
    assert picture.aspect == pytest.approx(16 / 9)
    assert difference(picture) < 3


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_rotation_tag_is_obeyed(tmp_path, turns, mirrored):
    stored = np.rot90(RGB[:, ::-1] if mirrored else RGB, -turns).copy()
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast", "qp": "1"})
        stream.codec_context.height, stream.codec_context.width = stored.shape[:2]
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, format="rgb24")))
        container.mux(stream.encode(None))
    picture = first_picture(tmp_path / "a.mp4")
    assert difference(picture) < 4
    assert picture.aspect == pytest.approx(16 / 9)


@pytest.mark.parametrize("suffix", ["mp4", "ts", "mkv", "avi"])
def test_the_frame_nearest_each_tick_comes_with_its_own_time(tmp_path, suffix):
    path = footage.video(tmp_path / f"a.{suffix}", [(3, 1)], fps=24)
    pictures = list(read_pictures(path, 5))
    expected = [0, 5 / 24, 10 / 24, 14 / 24, 19 / 24]
    assert [time_s for time_s, _ in pictures] == pytest.approx(expected, abs=1e-3)
    assert difference(pictures[3][1], footage.picture(3, 14 / 24)) < 5
    assert probe(path).duration_s == pytest.approx(1, abs=0.1)


def test_a_slow_video_holds_each_frame_for_as_long_as_it_is_shown(tmp_path):
    path = footage.video(tmp_path / "a.mp4", [(3, 60)], fps=Fraction(1, 20))
    pictures = dict(read_pictures(path, 1))
    assert list(pictures) == list(range(60))
    assert difference(pictures[19], footage.picture(3, 0)) < 5
    assert difference(pictures[20], footage.picture(3, 20)) < 5


def test_time_runs_on_through_wraps_and_jumps(tmp_path):
    joined = b""
    for start_s in (2**33 / 90000 - 0.5, 500, 20):
        options = {"output_ts_offset": str(start_s)}
        joined += footage.video(tmp_path / "a.ts", [(3, 1)], mux_options=options).read_bytes()
    (tmp_path / "a.ts").write_bytes(joined)
    assert times(tmp_path / "a.ts") == pytest.approx(np.arange(15) / 5)


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
def test_a_damaged_and_truncated_file_gives_what_is_left(tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    path = footage.video(tmp_path / f"a.{suffix}", [(3, 4)], mux_options=options)
    data = bytearray(path.read_bytes())
    hole = len(data) // 3
    data[hole : hole + 3000] = np.random.default_rng(1).bytes(3000)
    path.write_bytes(data[: len(data) * 9 // 10])
    found = times(path)
    assert found[:5] == pytest.approx(np.arange(5) / 5)
    assert 3 <= found[-1] < 4


def test_a_playlist_opens_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    footage.video(tmp_path / "other.ts", [(3, 1)])
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        for name, text in {
            "a.m3u8": hls.format("other.ts"),
            "b.m3u8": hls.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"),
            "c.mp4": "ffconcat version 1.0\nfile other.ts\n",
        }.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(StbfilterError, match="not a video"):
                times(name)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["concat:a|b.ts", "pipe:0", "-", "12:30 %d.ts", "\udcff.ts"])
def test_a_file_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    footage.video(tmp_path / "a.ts", [(3, 0.4)]).rename(name)
    assert times(name) == pytest.approx([0, 0.2])


def test_each_refusal_names_its_cause(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("just words\n" * 500)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "huge.y4m").write_text("YUV4MPEG2 W10000 H10000 F25:1 C420\nFRAME\n")
    footage.video(tmp_path / "long.mp4", [(3, 1)])
    monkeypatch.setattr(video, "MAX_DURATION_S", 0.5)
    for name, cause in [
        ("notes.txt", "not a video"),
        ("empty.mp4", "not a video"),
        ("huge.y4m", "larger than 8K"),
        ("long.mp4", "runs for over"),
        ("absent.mp4", "No such file"),
    ]:
        with pytest.raises(StbfilterError, match=cause):
            times(tmp_path / name)
