import errno
import os
import shutil
from pathlib import Path

import pytest

from stbfilter.config.example_folders import lost_folders_alarm, remember
from stbfilter.config.folders import MAX_EXAMPLES, MAX_SOURCES, list_folder
from stbfilter.config.lineup import load_config
from stbfilter.errors import UsageError


@pytest.fixture
def add(tmp_path):
    def touch(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return touch


@pytest.fixture
def start(tmp_path):
    """Loads the configuration as a receiver does. Gives each filter's file, and any alarm."""
    (tmp_path / "state").mkdir()
    (tmp_path / "c.yaml").write_text("state_dir: state\nfilters: {clip: ads}")

    def load():
        config = load_config(tmp_path / "c.yaml")
        remember(config.state_dir, config.filters)
        files = {f.name: str(f.example.relative_to(tmp_path / "ads")) for f in config.filters}
        return files, lost_folders_alarm(config.filters)

    return load


def test_links_are_followed_and_each_folder_is_read_once(tmp_path, add):
    add("ads/z/a.mp4", "elsewhere/b.mp4")
    for link, target in {"alias": "z", "z/loop": "..", "far": "../elsewhere"}.items():
        (tmp_path / "ads" / link).symlink_to(target)
    listing = list_folder(tmp_path / "ads", "clip", 100)
    assert (listing.files, listing.errors) == ([Path("far/b.mp4"), Path("z/a.mp4")], [])


def test_a_subfolder_that_cannot_be_read_is_named(tmp_path, add, monkeypatch):
    add("ads/a.mp4", "ads/locked/b.mp4")
    (tmp_path / "ads/unmounted").symlink_to("nowhere")
    scandir = os.scandir

    def refusing(path):  # permissions would not stop root
        if path.name == "locked":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    listing = list_folder(tmp_path / "ads", "source", 100)
    locked, unmounted = map(str, listing.errors)
    assert "locked: Permission denied" in locked and "unmounted: No such file" in unmounted
    assert listing.files == [Path("a.mp4")]


def test_sources_have_a_limit_of_their_own(tmp_path, add):
    add("a.ts", "b.ts", "c.ts")
    with pytest.raises(UsageError, match="fewer videos or sounds"):
        list_folder(tmp_path, "source", 2)
    assert MAX_EXAMPLES < 200_000 < MAX_SOURCES


def test_a_name_lasts_as_long_as_its_file(tmp_path, add, start):
    add("ads/cola.mp4", "ads/tea.mov", "ads/tea.mp4")
    first = {"cola": "cola.mp4", "tea.mov": "tea.mov", "tea.mp4": "tea.mp4"}
    assert start() == (first, None)
    add("ads/cola.mov")
    assert start() == start() == (first | {"cola.mov": "cola.mov"}, None)
    for name in ("cola.mp4", "tea.mov"):
        (tmp_path / "ads" / name).unlink()
    assert start() == ({"cola.mov": "cola.mov", "tea.mp4": "tea.mp4"}, None)


@pytest.mark.parametrize("is_mount_point", [False, True])
def test_a_folder_that_is_suddenly_empty_keeps_its_filters(tmp_path, add, start, is_mount_point):
    add("ads/a.mp4", "ads/b.mp4")
    before, _ = start()
    shutil.rmtree(tmp_path / "ads")
    if is_mount_point:
        (tmp_path / "ads").mkdir()
    for _ in range(2):
        files, alarm = start()
        assert files == before and f"{tmp_path / 'ads'} are gone" in alarm
    held = load_config(tmp_path / "c.yaml").filters
    add("ads/a.mp4")
    assert lost_folders_alarm(held) is None
    assert start() == ({"a": "a.mp4"}, None)


def test_a_linked_subfolder_that_is_lost_keeps_its_filters(tmp_path, add, start):
    add("ads/a.mp4", "share/b.mp4")
    (tmp_path / "ads/shared").symlink_to("../share")
    before, _ = start()
    shutil.rmtree(tmp_path / "share")
    files, alarm = start()
    assert files == before == {"a": "a.mp4", "b": "shared/b.mp4"} and "shared" in alarm
