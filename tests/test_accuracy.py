"""Small editions of the accuracy sets, so that a loss of accuracy fails the build."""

import pytest

from tools import accuracy

CAMPAIGN_SOURCES = ("boofcv_dash*", "mdn_[cefmpr]*", "askany_*", "intel_*", "vllama_*")
BROADCAST_SOURCES = ("mdn_[cefmpr]*", "vllama_*", "boofcv_horse*")


def some_footage(shared_data, folder, patterns):
    folder.mkdir()
    for pattern in patterns:
        for video in (shared_data / "footage").glob(f"{pattern}.mp4"):
            (folder / video.name).symlink_to(video)
    return folder


@pytest.fixture(autouse=True)
def needs(program, tmp_path, monkeypatch):
    program("ffmpeg")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_altered_clips_and_stills(shared_data, tmp_path):
    footage = some_footage(shared_data, tmp_path / "footage", BROADCAST_SOURCES)
    folder = accuracy.made(tmp_path / "set", "broadcast", "--seed=3", footage)
    scores = accuracy.broadcast_scores(folder, folder)
    assert scores["clips"]["airings"] >= 20
    assert (scores["clips"]["f1"], scores["clips"]["marked_picture"]) == (1, 0), scores
    assert scores["stills"]["f1"] >= 0.97, scores


def test_campaigns_on_television_and_radio(shared_data, tmp_path):
    footage = some_footage(shared_data, tmp_path / "footage", CAMPAIGN_SOURCES)
    inputs = "--seed=3", "--brands=3", footage, shared_data / "sound"
    folder = accuracy.made(tmp_path / "set", "campaigns", *inputs)
    scores = accuracy.campaign_scores(folder, folder)
    assert (scores["airings"]["f1"], scores["radio"]["f1"]) == (1, 1), scores
    assert (scores["airings"]["wrong_versions"], scores["airings"]["wrong_versions_passed"]) == (
        2,
        0,
    )
