import os

import numpy as np
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.history.added import add
from stbfilter.history.blocks import BLOCK_ROWS, KEPT, signs_of
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.segment import BODIES, INDEX, SEGMENT_S
from stbfilter.metadata.sframe import PRESENT, SFRAME

START = 1_800_000_000.0


def noise(rows, start=START, seed=0):
    """Every frame is a new picture, which is the hardest to pack."""
    random, frames = np.random.default_rng(seed), np.zeros(rows, SFRAME)
    frames["time_s"], frames["present"] = start + np.arange(rows) / 5, KEPT
    frames["description"]["layout"] = random.normal(128, 20, (rows, 128)).clip(1, 255)
    frames["description"]["sound"] = random.integers(1, 1 << 32, (rows, 5))
    return frames


def test_frames_come_back_and_a_day_of_noise_fits_35_mb(tmp_path):
    frames, history = noise(4 * BLOCK_ROWS), History(tmp_path)
    frames["description"]["flat"][7], frames["present"][9] = True, PRESENT["sound"]
    frames["time_s"][500:] += 33.367
    size = HistoryWriter(history, "a/../Één").write(frames)
    assert size / len(frames) * 432_000 <= 35e6
    assert history.channels() == ["a/../Één"]
    back = history.frames("a/../Één")
    assert back["time_s"] == pytest.approx(frames["time_s"], abs=1e-3, rel=0)
    assert (back["present"] == frames["present"]).all()
    for name in ("sound", "flat"):
        assert (back["description"][name] == frames["description"][name]).all()
    errors = back["description"]["layout"][10:].astype(int) - frames["description"]["layout"][10:]
    assert np.abs(errors).max() <= 7
    codes = history.segments("a/../Één")[0].codes()
    assert (codes.signs == signs_of(frames["description"]["layout"][::5])).all()
    assert len(history.frames("a/../Één", START + 9.9, START + 19.9)) == 50


@pytest.mark.parametrize("suffix", [INDEX, BODIES])
@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_damage_loses_only_its_block(tmp_path, suffix, damage):
    history = History(tmp_path)
    writer = HistoryWriter(history, "One")
    writer.write(noise(3 * BLOCK_ROWS))
    writer.write(noise(BLOCK_ROWS, START + SEGMENT_S))
    first, _ = history.segments("One")
    data = bytearray(first.path(suffix).read_bytes())
    data[len(data) // 2] ^= damage == "flip"
    first.path(suffix).write_bytes(data[:-5] if damage == "cut" else data)
    assert len(history.frames("One")) == 3 * BLOCK_ROWS


def test_another_revision_is_not_read(tmp_path):
    history = History(tmp_path)
    HistoryWriter(history, "One").write(noise(10))
    path = history.segments("One")[0].path(INDEX)
    data = bytearray(path.read_bytes())
    data[14] += 1
    path.write_bytes(data)
    assert not len(history.frames("One"))


def test_adding_refuses_time_that_is_held_and_clears_what_a_kill_left(tmp_path):
    history = History(tmp_path)
    for name in ("killed", "running"):
        (tmp_path / f".draft-{name}" / "channel").mkdir(parents=True)
    os.utime(tmp_path / ".draft-killed", (0, 0))
    assert add(history, "One", [noise(50)], np.inf).start == START
    with pytest.raises(StbfilterError, match="of that time on 'One' already"):
        add(history, "One", [noise(50, START + 5)], np.inf)
    assert len(history.frames("One")) == 50
    assert [path.name for path in tmp_path.glob(".*")] == [".draft-running"]
