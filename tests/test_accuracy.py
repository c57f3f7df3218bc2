"""Small editions of the accuracy sets, so that a loss of accuracy fails the build."""

import subprocess

import pytest

from tools import accuracy

SHORTEST_S = 5.4  # the makers pass over a shorter source
# Four of eight sources air, which is just enough for every kind of alteration.
BROADCAST_SOURCES = dict.fromkeys(
    [f"mdn_{name}" for name in ("crystal", "elf", "friday", "frog", "monster", "pig", "rabbit")]
    + ["vllama_boat"],
    SHORTEST_S,
)
# Three for each brand, and a programme for each channel. One must last through a shrunk advert.
CAMPAIGN_SOURCES = BROADCAST_SOURCES | {"boofcv_dashcam02": 16.5}


def some_footage(shared_data, folder, seconds_by_name):
    folder.mkdir()
    for name, seconds in seconds_by_name.items():
        source = shared_data / "footage" / f"{name}.mp4"
        cut = "-t", str(seconds), "-c", "copy", folder / source.name
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", source, *cut], check=True)
    return folder


@pytest.fixture(autouse=True)
def needs(program, tmp_path, monkeypatch):
    program("ffmpeg")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_altered_clips_and_stills(shared_data, tmp_path):
    footage = some_footage(shared_data, tmp_path / "footage", BROADCAST_SOURCES)
    folder = accuracy.made(tmp_path / "set", "broadcast", "--seed=3", footage)
    scores = accuracy.broadcast_scores(folder, folder)
    assert scores["clips"]["airings"] >= 16
    assert (scores["clips"]["f1"], scores["clips"]["marked_picture"]) == (1, 0), scores
    assert scores["stills"]["f1"] >= 0.97, scores


@pytest.mark.thorough
def test_campaigns_on_television_and_radio(shared_data, tmp_path):
    footage = some_footage(shared_data, tmp_path / "footage", CAMPAIGN_SOURCES)
    inputs = "--seed=2", "--brands=2", footage, shared_data / "sound"
    folder = accuracy.made(tmp_path / "set", "campaigns", *inputs)
    scores = accuracy.campaign_scores(folder, folder)
    assert (scores["airings"]["f1"], scores["radio"]["f1"]) == (1, 1), scores
    airings = scores["airings"]
    assert (airings["wrong_versions"], airings["wrong_versions_passed"]) == (1, 0), scores
