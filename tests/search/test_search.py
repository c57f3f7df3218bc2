import json
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from stbfilter.cli.search import command
from stbfilter.headend.channel import annotate_file
from tests.support.footage import video

QUERY = [(2, 4), (3, 4)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    (folder / "library" / "old").mkdir(parents=True)
    video(folder / "query.mp4", QUERY, 10)
    video(folder / "library" / "copy.ts", QUERY, 25, codec="mpeg2video")
    video(folder / "library" / "old" / "swapped.mp4", [(9, 3), QUERY[1], (8, 3), QUERY[0]], 10)
    video(folder / "library" / "other.mp4", [(7, 4)], 10)
    return folder


@pytest.fixture
def library(videos, tmp_path):
    return shutil.copytree(videos / "library", tmp_path / "library")


def search(query, folder, *options):
    arguments = [query, "--in", folder, "--json", *options]
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    lines = map(json.loads, result.stdout.splitlines())
    return {line["source"].rpartition("/")[2]: line for line in lines}, result.stderr


def test_copies_and_shared_stretches_are_told_apart_and_placed(videos, library):
    found, _ = search(videos / "query.mp4", library)
    assert [(name, line["relation"]) for name, line in found.items()] == [
        ("copy.ts", "copy"),
        ("swapped.mp4", "shares"),
    ]
    keys = ("start", "end", "query_start", "query_end")
    places = [[each[key] for key in keys] for each in found["swapped.mp4"]["stretches"]]
    assert np.allclose(places, [[3, 7, 4, 8], [10, 14, 0, 4]], atol=0.25)


def test_extracts_that_are_cut_together_are_placed_one_by_one(tmp_path):
    query = video(tmp_path / "query.mp4", [(2, 4), (5, 6), (3, 4)], 10)
    (folder := tmp_path / "library").mkdir()
    video(folder / "joined.mp4", [(9, 3), *QUERY, (8, 3)], 10)
    stretches = search(query, folder)[0]["joined.mp4"]["stretches"]
    places = [
        [each[key] for key in ("start", "end", "query_start", "query_end")] for each in stretches
    ]
    assert np.allclose(places, [[3, 7, 0, 4], [7, 11, 10, 14]], atol=1)


def test_the_index_is_kept_and_follows_the_folder(videos, library, cache):
    def stored():
        return {path: path.stat().st_mtime_ns for path in cache.glob("stbfilter/search/*/*.npy")}

    search(videos / "query.mp4", library)
    before = stored()
    (library / "copy.ts").unlink()
    shutil.copy(videos / "query.mp4", library / "other.mp4")
    assert search(videos / "query.mp4", library)[0].keys() == {"other.mp4", "swapped.mp4"}
    assert len(before) == 3 and len(stored()) == 2 and len(stored().items() & before.items()) == 1

    for path in cache.glob("stbfilter/search/*/*"):
        path.write_bytes(path.read_bytes()[:200])
    assert search(videos / "query.mp4", library)[0].keys() == {"other.mp4", "swapped.mp4"}


def test_every_programme_of_an_annotated_multiplex_is_searched_undecoded(
    videos, program, tmp_path, monkeypatch
):
    large = video(tmp_path / "large.ts", [(7, 9)], size=(480, 270))
    small = video(tmp_path / "small.ts", [(9, 2), QUERY[1], (8, 3)])
    options = "-map 0 -map 1 -c copy -program program_num=5:st=0 -program program_num=6:st=1"
    inputs = "-v", "error", "-i", large, "-i", small
    subprocess.run([program("ffmpeg"), *inputs, *options.split(), tmp_path / "both.ts"], check=True)
    (folder := tmp_path / "recordings").mkdir()
    annotate_file(tmp_path / "both.ts", folder / "both.ts")
    monkeypatch.delattr("stbfilter.media.analyser.Sampler")
    (match,) = search(videos / "query.mp4", folder, "--plot", tmp_path / "plot.png")[0].values()
    (stretch,) = match["stretches"]
    assert match["program"] == 6
    assert (stretch["start"], stretch["end"]) == pytest.approx((2, 6), abs=0.25)


def test_an_unreadable_file_is_named_and_skipped(videos, library):
    (library / "broken.mp4").write_bytes(b"no video")
    found, errors = search(videos / "query.mp4", library)
    assert "copy.ts" in found and "skipped" in errors and "broken.mp4" in errors


def test_an_empty_folder_has_no_matches(videos, tmp_path):
    (tmp_path / "empty").mkdir()
    assert search(videos / "query.mp4", tmp_path / "empty") == (
        {},
        "No copy or shared stretch in 0 videos.\n",
    )


def test_the_plot_shows_the_alignment(videos, library, tmp_path):
    search(videos / "query.mp4", library, "--plot", tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").getpixel((244, 244)) == (0, 0xB8, 0x5C)


@pytest.mark.thorough
def test_copies_that_other_people_altered(shared_data):
    folder = shared_data / "copies"
    rows = [line.split("\t") for line in (folder / "MANIFEST.tsv").read_text().splitlines()[1:]]
    for query, group in {
        "copies/tmk_chair-orig-22-sd-bar.mp4": "chair",
        "copies/tmk_pattern-hd-no-bar.mp4": "pattern",
        "copies/tmk_doorknob-hd-no-bar.mp4": "doorknob",
        "footage/perception_v2.mp4": "city-v2",
        "footage/mmaction_demo.mp4": "armwrestling",
        "footage/w3c_perspective-video.mp4": "w3c-keyboard",
    }.items():
        expected = {row[0] for row in rows if row[7] == group and row[0] not in query}
        assert search(shared_data / query, folder)[0].keys() == expected
