import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from stbfilter.api import ScannedAiring
from stbfilter.cli.scan import _table, command
from stbfilter.errors import UsageError
from tests.support import footage


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    for name in ("videos", "clips", "stills", "bad"):
        (folder / name).mkdir()
    footage.video(folder / "videos" / "evening.ts", [(2, 3), (3, 4), (4, 3)])
    footage.video(folder / "videos" / "quiet.mp4", [(5, 1)])
    footage.video(folder / "clips" / "advert.mp4", [(3, 4)])
    footage.still(folder / "stills" / "card\x1b.jpg", 4, 1.0)
    footage.still(folder / "bad" / "black.png", footage.BLACK)
    (folder / "bad" / "broken.mp4").write_text("not a video")
    return folder


@pytest.fixture
def scan(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    return lambda line: CliRunner().invoke(command, line.split(), catch_exceptions=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_a_line_for_each_event_in_folders_of_sources(scan, folder):
    result = scan("videos --clip clips --image stills --json")
    clip, card = lines(result)
    assert (result.exit_code, result.stderr) == (0, "")
    assert (clip["source"], clip["filter"], clip["whole"]) == ("videos/evening.ts", "advert", True)
    assert [clip["start"], clip["end"], clip["clip_end"]] == pytest.approx([3, 7, 4], abs=0.15)
    assert (clip["differs"], clip["resembles"], "checked" in clip) == ([], [], True)
    assert card["start"] < 8 < card["end"] and 0.5 < card["score"] <= 1
    assert len(list((folder / "cache" / "stbfilter" / "examples").iterdir())) >= 2


def test_exhaustive_gives_the_same_pictures(scan):
    line = "videos --image stills --json --match similar --sensitivity strict"
    assert lines(scan(line)) == lines(scan(line + " --exhaustive")) != []


def test_clips_can_be_compared_by_the_markov_feature(scan):
    found = lines(scan("videos --clip clips --descriptor markov --json"))
    assert any(each["start"] < 5 < each["end"] for each in found)


def test_the_table_is_plain_text(scan):
    output = scan("videos --clip clips --image stills").stdout
    assert output.startswith("videos/evening.ts: 2 events\n  start ")
    assert output.endswith("videos/quiet.mp4: no events\n")
    assert "advert  whole" in output and "\x1b" not in output


def test_a_name_that_the_terminal_cannot_show_is_escaped(scan, tmp_path):
    source = shutil.copy("videos/quiet.mp4", tmp_path / "新闻.mp4")
    line = [Path(sys.executable).with_name("stbfilter"), "scan", source, "--clip", "clips"]
    output = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert output.endswith(rb"\u65b0\u95fb.mp4: no events" + b"\n")


def test_a_blank_example_fails_a_scan_unless_it_is_one_of_a_folder(scan):
    result = scan("videos --image bad --clip clips --json")
    assert (result.exit_code, len(lines(result))) == (0, 1)
    assert result.stderr.startswith("skipped: bad/black.png is blank")
    assert scan("videos --image bad/black.png --clip clips").exit_code == 1
    assert scan("videos --image bad").exit_code == 1


def test_bad_sources_and_examples_are_named_and_stop_nothing(scan):
    result = scan("bad absent.ts videos --image bad/black.png --clip clips --json")
    assert (result.exit_code, len(lines(result))) == (1, 1)
    for line, name in zip(result.stderr.splitlines(), ["black", "broken", "absent"], strict=True):
        assert line.startswith("error: ") and name in line


def test_recordings_are_shared_and_never_overwritten(scan, tmp_path):
    line = f"videos --clip clips --image stills --json --record {tmp_path}"
    first, second = ({each["recording"] for each in lines(scan(line))} for _ in range(2))
    assert len(first) == len(second) == 1
    assert {str(path) for path in tmp_path.iterdir()} == first | second != first


def test_a_scan_needs_something_to_look_for(scan):
    with pytest.raises(UsageError, match="--image or --clip"):
        scan("videos")


def test_a_linked_folder_is_followed_and_a_lost_one_is_named(scan, folder, tmp_path):
    for link in ("videos", "clips"):
        (tmp_path / link).mkdir()
        (tmp_path / link / "linked").symlink_to(folder / link)
        (tmp_path / link / "lost").symlink_to("nowhere")
    result = scan(f"{tmp_path}/videos --clip {tmp_path}/clips --json")
    assert (result.exit_code, [line["filter"] for line in lines(result)]) == (1, ["advert"])
    assert "clips/lost: No such" in result.stderr and "videos/lost: No such" in result.stderr


def test_the_table_says_what_differs_and_what_it_resembles():
    remarks = {"differs": ("picture", "sound"), "resembles": ("short",), "checked": False}
    airing = ScannedAiring(1, "long", 0, 1, 1, True, source=Path("a.ts"), **remarks)
    _, titles, row = (re.split(r"  +", line.strip()) for line in _table(Path("a.ts"), [airing]))
    assert titles[3:] == ["filter", "differs", "resembles", "checked"]
    assert row[3:] == ["long", "picture, sound", "short", "no"]
