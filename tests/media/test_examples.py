import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stbfilter.descriptors.sound import words_at
from stbfilter.errors import StbfilterError
from stbfilter.media.cache import ExampleCache
from stbfilter.media.examples import (
    cached_example,
    kept_part,
    kind_of,
    load_clip,
    load_example,
    load_picture,
)
from stbfilter.media.kinds import ExampleSpec
from tests.support.examples import pips, silence, tone, write
from tests.support.footage import BLACK, frames, picture, still, tune, video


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


def differing_bits(words, samples):
    expected = words_at(np.pad(samples, (0, 8000)), np.arange(len(words)) * 80)
    return np.unpackbits((words ^ expected)[30:-30].view(np.uint8)).mean()


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    """Black, then a spot from 2 to 8 s, then black. Its sound track begins at 1 s."""
    pictures = frames([(BLACK, 2), (1, 6), (BLACK, 1)], fps=10)
    samples = np.concatenate([silence(1), tune(1, 6), silence(1)])
    return write(tmp_path_factory.mktemp("master") / "a.mkv", pictures, samples, late_s=1)


def test_a_clip_has_the_words_of_its_sound_from_the_same_start(master, tmp_path, monkeypatch):
    monkeypatch.chdir(master.parent)
    for _ in ("described", "cached"):
        clip = load_example(ExampleSpec("clip", Path(master.name)), tmp_path)
        assert (kept_part(clip), clip.file, len(clip.words)) == ((2, 8), str(master), 600)
        assert differing_bits(clip.words, tune(1, 6)) < 0.02


def test_in_and_out_points_overrule_what_is_found(master):
    part = load_example(ExampleSpec("clip", master, in_s=3, out_s=5), None)
    assert kept_part(part) == (3, 5) and differing_bits(part.words, tune(1, 6)[8000:]) < 0.02
    opening = load_example(ExampleSpec("clip", master, in_s=0), None)
    assert kept_part(opening) == (0, 8) and opening.digest != part.digest
    with pytest.raises(StbfilterError, match="ends before its 'in' point"):
        load_example(ExampleSpec("clip", master, in_s=20), None)


def test_a_sound_loses_the_silence_and_tone_at_its_ends(master, tmp_path):
    path = write(tmp_path / "a.wav", [], np.concatenate([tone(2), silence(1), tune(1, 6), pips(2)]))
    for source in (path, master):
        sound = load_example(ExampleSpec("sound", source), None)
        assert len(sound.frames) == 0 and sound.duration_s == pytest.approx(6, abs=0.11)
        assert differing_bits(sound.words, tune(1, 6)) < 0.02


@pytest.mark.parametrize("samples", [silence(3), tone(3), tone(3, 997), pips(3)])
def test_silence_or_tone_is_no_sound_to_look_for(tmp_path, samples):
    path = write(tmp_path / "a.mkv", frames([(1, 1.5)], fps=10), samples)
    with pytest.raises(StbfilterError, match="only silence or tone"):
        load_example(ExampleSpec("sound", path), None)
    assert len(load_clip(path, None).words) == 0


def test_a_file_s_kind_is_told_by_its_content(master, tmp_path):
    first, *rest = (Image.fromarray(picture(1, time_s)) for time_s in (0, 1, 2))
    first.save(tmp_path / "moving.gif", append_images=rest, duration=500)
    first.save(tmp_path / "still.gif")
    first.save(tmp_path / "pages.tif", append_images=rest)
    write(tmp_path / "sound.wav", [], tune(1, 1))
    write(tmp_path / "cover.mkv", [picture(1)], tune(1, 1))
    kinds = {
        path.stem: kind_of(path.rename(path.with_suffix(""))) for path in [*tmp_path.iterdir()]
    }
    expected = {"still": "image", "pages": "image", "sound": "sound", "cover": "sound"}
    assert kinds == expected | {"moving": "clip"} and kind_of(master) == "clip"
    (tmp_path / "notes").write_text("just words")
    with pytest.raises(StbfilterError, match="not a picture, video or sound"):
        kind_of(tmp_path / "notes")


def test_a_clip_over_the_limit_is_refused_before_it_is_decoded(tmp_path):
    path = write(tmp_path / "a.mkv", [picture(1), picture(2)], times_s=[0, 5 * 3600])
    read_s = []
    with pytest.raises(StbfilterError, match="over 4 h"):
        load_clip(path, None, advance=read_s.append)
    assert read_s == []
    assert load_example(ExampleSpec("clip", path, out_s=2), None).duration_s == 2


def test_the_cache_drops_what_was_used_least_recently(tmp_path, monkeypatch):
    monkeypatch.setattr("stbfilter.media.cache.MAX_CACHE_BYTES", 25_000)
    cache = ExampleCache(tmp_path)
    for age, digest in enumerate("abc"):
        cache.write(digest, bytes(10_000))
        os.utime(tmp_path / "examples" / digest, (age, age))
    cache.read("a")
    cache.prune()
    assert [digest for digest in "abc" if cache.read(digest)] == ["a", "c"]
