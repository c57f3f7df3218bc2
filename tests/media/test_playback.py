import io
import os
import subprocess

import av
import numpy as np
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.media import playback
from stbfilter.media.recording import SAMPLE_RATE_HZ, Playable, PlayableExample
from stbfilter.media.runs import find_runs

LEVELS_PER_S = 16
TONE_HZ = 440


@pytest.fixture(scope="module")
def ramp(program, tmp_path_factory):
    """Makes 12 s whose grey level tells the time, with a steady tone."""
    folder = tmp_path_factory.mktemp("ramps")

    def make(options):
        path = folder / f"{abs(hash(options))}.ts"
        picture = f"color=size=96x64:rate=25,geq=lum=16+{LEVELS_PER_S}*T:cb=128:cr=128"
        inputs = f"-f lavfi -i {picture} -f lavfi -i sine={TONE_HZ}:sample_rate=44100 -t 12"
        if not path.exists():
            command = [program("ffmpeg"), "-v", "error", *f"{inputs} {options}".split(), path]
            subprocess.run(command, check=True)
        return path

    return make


MPEG2 = "-c:v mpeg2video -q:v 1 -bf 2 -flags +ilme+ildct -c:a ac3 -ar 48000 -ac 6 -aspect 16:9"
LONG_GOP = "-c:v libx264 -preset veryfast -qp 5 -g 200 -sc_threshold 0 -c:a mp2"
WRAPPING = f"{MPEG2} -output_ts_offset {2**33 / 90_000 - 6}"


def time_shown(frame):
    return (frame.to_ndarray()[: frame.height].mean() - 16) / LEVELS_PER_S


def pitch_hz(sound):
    return np.abs(np.fft.rfft(sound)).argmax() * SAMPLE_RATE_HZ / len(sound)


def decode(data):
    with av.open(io.BytesIO(data)) as container:
        frames = list(container.decode())
    sound = [frame.to_ndarray()[0] for frame in frames if isinstance(frame, av.AudioFrame)]
    return [frame for frame in frames if isinstance(frame, av.VideoFrame)], np.hstack(sound)


@pytest.mark.parametrize("options", [MPEG2, LONG_GOP, WRAPPING], ids=["mpeg2", "long", "wrap"])
@pytest.mark.parametrize("index", [0, 2])
def test_a_segment_holds_exactly_its_own_pictures_and_sound(ramp, options, index):
    pictures, sound = decode(playback.convert_segment(Playable(ramp(options)), index))

    expected = index * playback.SEGMENT_S + np.arange(80) / 25
    assert [time_shown(picture) for picture in pictures] == pytest.approx(expected, abs=0.15)
    assert len(sound) == round(playback.SEGMENT_S * SAMPLE_RATE_HZ)
    assert pitch_hz(sound) == pytest.approx(TONE_HZ, abs=1)


def test_segments_join_without_a_click(ramp):
    recording = Playable(ramp(MPEG2))
    decoder, parts = None, []
    for index in (1, 2):
        container = av.open(io.BytesIO(playback.convert_segment(recording, index)))
        decoder = decoder or container.streams.audio[0].codec_context
        packets = [packet for packet in container.demux(audio=0) if packet.size]
        parts += [frame.to_ndarray()[0] for packet in packets for frame in decoder.decode(packet)]

    sound = np.hstack(parts)[4096:]
    peaks = np.abs(sound[: len(sound) // 120 * 120]).reshape(-1, 120).max(axis=1)
    assert peaks.min() > 0.8 * peaks.max()
    smooth_step = peaks.max() * 2 * np.pi * TONE_HZ / SAMPLE_RATE_HZ
    assert np.abs(np.diff(sound)).max() < 1.5 * smooth_step


def test_anamorphic_pictures_get_square_pixels(ramp):
    pictures, _ = decode(playback.convert_segment(Playable(ramp(MPEG2)), 0))
    assert pictures[0].width / pictures[0].height == pytest.approx(16 / 9, abs=0.03)


def test_the_timeline_runs_on_through_jumps_of_the_clock(ramp, tmp_path):
    path = tmp_path / "spliced.ts"
    path.write_bytes(b"".join(ramp(each).read_bytes() for each in (MPEG2, MPEG2, WRAPPING)))
    recording = Playable(path)

    assert recording.duration_s == pytest.approx(36, abs=0.1)
    for time_s in (5, 13, 23, 25, 35):
        shown = recording.picture_at(time_s)
        assert time_shown(shown.frame) == pytest.approx(time_s % 12, abs=0.15)
    pictures, _ = decode(playback.convert_segment(recording, 3))  # 9.6 s to 12.8 s
    assert [time_shown(pictures[n]) for n in (0, 50, 70)] == pytest.approx(
        [9.6, 11.6, 0.4], abs=0.15
    )


def test_lost_packets_leave_a_segment_its_full_length(ramp, tmp_path):
    data = ramp(MPEG2).read_bytes()
    third = len(data) // 3 // 188 * 188
    path = tmp_path / "holed.ts"
    path.write_bytes(data[:third] + data[2 * third :])
    recording = Playable(path)

    assert recording.duration_s == pytest.approx(12, abs=0.1)
    for index in (1, 2):
        pictures, sound = decode(playback.convert_segment(recording, index))
        assert (len(pictures), len(sound)) == (80, 153_600)


def test_a_large_file_is_only_sampled(ramp, tmp_path, monkeypatch):
    path = ramp(f"{MPEG2} -muxrate 40M")
    read_bytes = []
    pread = os.pread
    monkeypatch.setattr(os, "pread", lambda *call: read_bytes.append(call[1]) or pread(*call))
    with path.open("rb") as file:
        (run,) = find_runs(file)

    assert run.end_s == pytest.approx(12, abs=0.1)
    assert sum(read_bytes) < path.stat().st_size / 3


def test_a_cut_clip_starts_where_it_was_asked_to(ramp, tmp_path):
    playback.cut_clip(Playable(ramp(LONG_GOP)), 7, 2, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as container:
        times = [time_shown(frame) for frame in container.decode(video=0)]
    assert times == pytest.approx(7 + np.arange(50) / 25, abs=0.15)
    _, sound = decode((tmp_path / "clip.mp4").read_bytes())
    assert pitch_hz(sound) == pytest.approx(TONE_HZ, abs=1)


def test_radio_plays_and_is_cut_as_sound_alone(ramp, tmp_path):
    radio = Playable(ramp("-vn -c:a mp2"))
    playback.cut_clip(radio, 7, 2, tmp_path / "clip.mp4")

    assert radio.is_sound_only and radio.duration_s == pytest.approx(12, abs=0.5)
    for data in (playback.convert_segment(radio, 2), (tmp_path / "clip.mp4").read_bytes()):
        pictures, sound = decode(data)
        assert (pictures, pitch_hz(sound)) == ([], pytest.approx(TONE_HZ, abs=1))
        assert np.abs(sound[4096:8192]).max() > 0.05 < np.abs(sound[-8192:-4096]).max()


@pytest.mark.parametrize("muxer", ["mp4", "matroska", "avi"])
def test_an_example_plays_from_any_place(ramp, muxer):
    example = PlayableExample(ramp(f"{LONG_GOP} -f {muxer}"))
    pictures, sound = decode(playback.convert_segment(example, 2))
    expected = 2 * playback.SEGMENT_S + np.arange(80) / 25
    assert [time_shown(picture) for picture in pictures] == pytest.approx(expected, abs=0.25)
    assert pitch_hz(sound) == pytest.approx(TONE_HZ, abs=1)


def test_a_clip_takes_the_sound_in_the_channels_language(ramp):
    tracks = "-map 0 -map 1 -map 1 -filter:a:0 volume=0 -metadata:s:a:1 language=ger"
    path = ramp(f"{tracks} {LONG_GOP}")
    assert Playable(path).sound(1, 1).max() < 0.001
    assert Playable(path, {"deu", "ger"}).sound(1, 1).max() > 0.05


@pytest.mark.parametrize("content", [b"", b"\x47" * 188 * 50, b"not a stream"])
def test_a_file_without_video_is_refused(tmp_path, content):
    (tmp_path / "empty.ts").write_bytes(content)
    with pytest.raises(StbfilterError, match="no picture"):
        Playable(tmp_path / "empty.ts")
