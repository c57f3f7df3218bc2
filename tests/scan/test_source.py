import subprocess
from itertools import groupby

import av
import pytest

from stbfilter.engine.cuts import Padding
from stbfilter.engine.examples import ClipFilter, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.filtering.measure import preset
from stbfilter.headend.channel import annotate_file
from stbfilter.media.examples import load_clip, load_picture
from stbfilter.media.sampler import CELL_TICKS
from stbfilter.scan.recordings import Staging, publish
from stbfilter.scan.source import scan_source
from tests.support import footage
from tests.support.broadcast import Broadcast, filters_for

PARTS = [(2, 3), (3, 4), (4, 3)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scan")


@pytest.fixture(scope="module")
def filters(folder):
    clip = load_clip(footage.video(folder / "clip.mp4", [(3, 4)]), None)
    return FilterSet([ClipFilter("clip", clip)])


@pytest.fixture(scope="module")
def plain(folder):
    return footage.video(folder / "plain.ts", PARTS, sound=True)


@pytest.fixture(scope="module")
def annotated(plain, folder):
    annotate_file(plain, folder / "annotated.ts")
    return folder / "annotated.ts"


def times(airings):
    return [time for airing in airings for time in (airing.start_s, airing.end_s)]


def converted(program, source, target, options):
    command = [program("ffmpeg"), "-v", "error", "-i", source, *options.split(), target]
    subprocess.run(command, check=True)
    return target


def test_an_annotated_stream_gives_the_same_airings_undecoded(
    plain, annotated, filters, monkeypatch
):
    expected = scan_source(plain, filters)
    assert times(expected) == pytest.approx([3, 7], abs=0.15)
    monkeypatch.delattr("stbfilter.media.analyser.Sampler")
    airings = scan_source(annotated, filters)
    assert times(airings) == pytest.approx(times(expected))
    assert airings[0].score == expected[0].score


def test_remuxing_keeps_the_times(annotated, filters, program, tmp_path, monkeypatch):
    options = "-map 0 -c copy -output_ts_offset 95440 -streamid 0:900"  # a wrap falls inside
    remuxed = converted(program, annotated, tmp_path / "remuxed.ts", options)
    monkeypatch.delattr("stbfilter.media.analyser.Sampler")
    assert times(scan_source(remuxed, filters)) == times(scan_source(annotated, filters))


def test_joined_files_make_one_timeline(plain, annotated, filters, tmp_path):
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(path.read_bytes() for path in (plain, annotated, plain, plain)))
    expected = [3, 7, 13, 17, 23, 27, 33, 37]
    assert times(scan_source(joined, filters)) == pytest.approx(expected, abs=0.15)


def test_every_programme_is_scanned(tmp_path):
    first, second = Broadcast(1, 0x100), Broadcast(2, 0x200)
    first.pat = second.pat = {1: 0x50, 2: 0x51}
    pairs = zip(first.pictures((0, 5), (1, 5)), second.pictures((1, 2), (0, 8)), strict=True)
    (tmp_path / "both.ts").write_bytes(b"".join(map(b"".join, pairs)))
    shares = []
    airings = scan_source(tmp_path / "both.ts", filters_for(1), advance=shares.append)
    assert [(airing.program, round(airing.start_s)) for airing in airings] == [(2, 0), (1, 5)]
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", "-c copy"),
        ("a.m2ts", "-c:v copy -c:a ac3"),
        ("a.mp4", "-c:v libx264 -preset veryfast -g 25 -sc_threshold 0 -c:a aac"),
        ("a.mkv", "-c:v libx264 -preset veryfast -g 25 -sc_threshold 0 -c:a aac"),
        ("a.avi", "-c:v mpeg4 -q:v 4 -bf 2"),
        ("a.flv", "-c:v flv -q:v 4 -c:a aac"),
        ("a.wmv", "-q:v 4"),
        ("a.mpg", "-c:v mpeg2video -q:v 4 -bf 2"),
        ("a.h264", "-c:v copy"),
        ("mpeg4.ts", "-c:v mpeg4 -q:v 4"),
    ],
)
def test_any_kind_of_source_is_scanned_and_recorded(
    plain, filters, program, tmp_path, name, options
):
    source = converted(program, plain, tmp_path / name, options)
    (airing,) = scan_source(source, filters, Staging(tmp_path, Padding(0.5, 0.5)))
    assert times([airing]) == pytest.approx([3, 7], abs=0.25)
    (again,) = scan_source(airing.recording, filters)
    assert again.whole and 0.3 < again.start_s < 1.6
    with av.open(airing.recording) as container:
        assert bool(container.streams.audio) == (name != "a.h264")
        frames = list(container.decode(video=0))
    assert frames[0].key_frame and 5 <= len(frames) / 25 <= 7


def test_a_stream_cut_short_is_scanned_as_far_as_it_goes(plain, filters, tmp_path):
    data = plain.read_bytes()
    (tmp_path / "cut.ts").write_bytes(data[77 : len(data) * 9 // 10])
    assert times(scan_source(tmp_path / "cut.ts", filters)) == pytest.approx([3, 7], abs=0.15)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("spts_scrambled.ts", "scrambled"),
        ("radio_mp3_id3.ts", "no video"),
        ("MANIFEST.tsv", "video"),
    ],
)
def test_a_source_without_pictures_is_named_with_the_cause(shared_data, filters, name, cause):
    with pytest.raises(StbfilterError, match=f"{name} .*{cause}"):
        scan_source(shared_data / "captures" / name, filters)


@pytest.mark.parametrize("name", ["pts_wrap.ts", "hevc_360p.ts", "spts_576i_mpeg2_subs.ts"])
def test_a_frame_of_a_real_capture_is_found_at_its_time(shared_data, tmp_path, name):
    path = shared_data / "captures" / name
    with av.open(path) as container:
        stream = container.streams.video[0]
        # An S-frame, since the test patterns change wholly from one to the next.
        cells = groupby(container.decode(stream), lambda frame: frame.pts // CELL_TICKS)
        frame = [next(frames) for _, frames in cells][-3]
        time_s = float((frame.pts - stream.start_time) * stream.time_base)
        frame.to_image().save(tmp_path / "key.png")
    example = load_picture(tmp_path / "key.png", None)
    airings = scan_source(path, FilterSet([PictureFilter("key", example, preset("copy"))]))
    assert any(airing.start_s - 0.3 <= time_s <= airing.end_s + 0.3 for airing in airings)


def test_a_recording_goes_on_in_a_second_file_after_a_change_of_codec(plain, filters, tmp_path):
    other = footage.video(tmp_path / "other.ts", [(5, 4)], codec="mpeg2video")
    (source := tmp_path / "joined.ts").write_bytes(plain.read_bytes() + other.read_bytes())
    found = scan_source(source, filters, Staging(tmp_path, Padding(0, 5)))
    (airing,) = publish(source, found, tmp_path)
    for path, codec in zip(
        (airing.recording, *airing.continuations), ["h264", "mpeg2video"], strict=True
    ):
        with av.open(path) as container:
            assert container.streams.video[0].codec_context.name == codec
        assert path.name.startswith("joined_clip_00-00-0")
