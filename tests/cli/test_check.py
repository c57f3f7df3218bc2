import re
import subprocess
import sys
from pathlib import Path

from stbfilter.config.lineup import load_config
from tests.support.footage import BLACK, still, video

EXAMPLE = Path(__file__).parents[2] / "config/stbfilter.yaml"
MAIN = """
import atexit, sys
from stbfilter.cli.main import main
atexit.register(lambda: "numba" in sys.modules and print("numba was imported"))
main()
"""


def check(path):
    command = [sys.executable, "-c", MAIN, "check", "--config", path]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_good_configuration_passes_without_numba(tmp_path):
    still(tmp_path / "a.png", 1, 0)
    video(tmp_path / "b.mp4", [(1, 1)])
    (tmp_path / "a.m3u").write_text("#EXTINF:0,News\nudp://239.0.0.1:1\nrtsp://camera\n")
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
    assert (len(config.channels), len(config.filters)) == (3, 5)
    assert config.recordings.max_size_bytes == 500 * 10**9 and config.notifications.mqtt
