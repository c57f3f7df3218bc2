import re
import subprocess
import sys
from pathlib import Path

from stbfilter.config.lineup import load_config
from tests.support.examples import write
from tests.support.footage import BLACK, picture, still, video

EXAMPLE = Path(__file__).parents[2] / "config/stbfilter.yaml"
MAIN = """
import atexit, sys
from stbfilter.cli.main import main
atexit.register(lambda: "stbfilter.descriptors.picture" in sys.modules and print("was imported"))
main()
"""


def check(path):
    command = [sys.executable, "-c", MAIN, "check", "--config", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_good_configuration_passes_without_compiling(tmp_path):
    still(tmp_path / "a.png", 1, 0)
    video(tmp_path / "b.mp4", [(1, 1)])
    (tmp_path / "a.m3u").write_text("#EXTINF:0,News\nudp://239.0.0.1:1\nmms://camera\n")
    (tmp_path / "c.yaml").write_text(
        "playlists: a.m3u\nfilters: [{image: a.png, channels: News}, {clip: b.mp4}]"
    )
    result = check(tmp_path / "c.yaml")
    assert result.returncode == 0
    assert "1 channel, 2 filters" in result.stdout and "was imported" not in result.stdout
    assert "a.m3u, line 3: skipped" in result.stderr
    assert not (tmp_path / "stbfilter-state").exists()


def test_every_problem_is_listed(tmp_path):
    (tmp_path / "b.mp4").write_text("not a video")
    (tmp_path / "c.yaml").write_text(
        "filters: [{image: a.png, channels: Nwes}, {clip: b.mp4}, {clip: c.mp4, enabled: no}]\n"
        "notifications: {commands: [{run: ./gone}]}"
    )
    result = check(tmp_path / "c.yaml")
    problems = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    for problem, cause in zip(problems, ["Nwes", "gone", "a.png", "b.mp4"], strict=True):
        assert problem.startswith("error: ") and cause in problem


def test_a_blank_example_is_a_problem_but_a_black_opening_is_not(tmp_path):
    still(tmp_path / "black.png", BLACK)
    video(tmp_path / "fade.mp4", [(BLACK, 1), (1, 1)])
    (tmp_path / "c.yaml").write_text("filters: [{image: black.png}, {clip: fade.mp4}]")
    [problem] = check(tmp_path / "c.yaml").stderr.splitlines()
    assert "black.png is blank" in problem


def test_the_example_is_valid_with_and_without_its_comments(tmp_path):
    assert load_config(EXAMPLE).channels == ()
    (tmp_path / "operator.m3u").touch()
    (tmp_path / "c.yaml").write_text(re.sub(r"# (?= *- |[a-z_]+:)", "", EXAMPLE.read_text()))
    config = load_config(tmp_path / "c.yaml")
    assert (len(config.channels), len(config.filters)) == (4, 7)
    assert config.recordings.max_size_bytes == 500 * 10**9 and config.notifications.mqtt


def test_faults_of_every_kind_are_listed_in_one_run(tmp_path):
    still(tmp_path / "a.png", 1)
    (tmp_path / "c.yaml").write_text("""
channels: [{name: News, url: "nonsense://x"}]
recordings: {max_size: 5}
filters:
  - {image: a.png, channels: [News, Sprot], sensitivity: keen}
  - {image: a.png}
  - {sound: gone.mp3}
notifications: {webhooks: {url: "http://127.0.0.1:1/", filters: [a, b]}}
""")
    result = check(tmp_path / "c.yaml")
    problems = result.stderr.splitlines()
    causes = ["url", "sensitivity", "max_size", "two filters", "Sprot", "filter 'b'", "gone.mp3"]
    assert (result.returncode, len(problems)) == (2, len(causes)), problems
    assert all(any(cause in problem for problem in problems) for cause in causes)


def test_what_is_kept_is_shown_and_a_clip_over_the_limit_is_refused(tmp_path):
    video(tmp_path / "master.mp4", [(BLACK, 2), (1, 2), (BLACK, 1)])
    write(tmp_path / "film.mkv", [picture(1), picture(2)], times_s=[0, 5 * 3600])
    (tmp_path / "c.yaml").write_text(
        "filters: [{clip: master.mp4}, {name: end, clip: master.mp4, in: 3s}, {clip: film.mkv}]"
    )
    result = check(tmp_path / "c.yaml")
    assert result.stdout.splitlines() == [
        "filter 'master': kept 2.0 to 4.0 s of 5.0 s",
        "filter 'end': kept 3.0 to 4.0 s of 5.0 s",
    ]
    assert "film.mkv runs for over 4 h" in result.stderr
