import numpy as np
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.media.examples import cached_example, load_clip, load_picture
from stbfilter.media.kinds import ExampleSpec
from tests.support.footage import BLACK, still, video


def cached_picture(path, cache):
    return cached_example(ExampleSpec("image", path), cache)


def cached_clip(path, cache):
    return cached_example(ExampleSpec("clip", path), cache)


def test_an_example_is_cached_by_its_content(tmp_path):
    path, cache = still(tmp_path / "a.png", 1), tmp_path / "cache"
    assert cached_picture(path, cache) is None
    views = load_picture(path, cache).views
    assert np.array_equal(cached_picture(path.rename(tmp_path / "b.png"), cache).views, views)
    assert cached_picture(still(tmp_path / "b.png", 2), cache) is None


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path):
    path, cache = video(tmp_path / "a.mp4", [(1, 2)]), tmp_path / "cache"
    frames = load_clip(path, cache).frames
    [entry] = cache.glob("examples/*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert cached_clip(path, cache) is None
    assert np.array_equal(load_clip(path, cache).frames, frames)
    assert np.array_equal(cached_clip(path, cache).frames, frames)
    assert np.array_equal(load_clip(path, path / "not a folder").frames, frames)


@pytest.mark.parametrize("fps", [2, 6, 25])
def test_a_clip_has_its_length_at_any_frame_rate(tmp_path, fps):
    example = load_clip(video(tmp_path / "a.mp4", [(1, 4)], fps), None)
    assert example.duration_s == pytest.approx(4, abs=max(1 / fps, 0.11))


def test_a_blank_or_tiny_example_is_refused_with_the_reason(tmp_path):
    with pytest.raises(StbfilterError, match=r"black\.png is blank"):
        load_picture(still(tmp_path / "black.png", BLACK), None)
    with pytest.raises(StbfilterError, match=r"black\.mp4 is blank"):
        load_clip(video(tmp_path / "black.mp4", [(BLACK, 2)]), None)
    with pytest.raises(StbfilterError, match="less than 1 s"):
        load_clip(video(tmp_path / "short.mp4", [(1, 0.4), (BLACK, 2)]), None)
