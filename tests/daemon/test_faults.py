from types import SimpleNamespace

import numpy as np
import pytest

from stbfilter.config.channels import AlarmTimes
from stbfilter.config.lineup import load_config
from stbfilter.daemon import tally
from stbfilter.daemon.alarms import ChannelAlarms
from stbfilter.daemon.faults import FaultJudge
from stbfilter.errors import UsageError
from stbfilter.metadata.sframe import PRESENT, SFRAME

USUAL = AlarmTimes()


class Broadcast:
    """Feeds a judge, and notes each change in its faults with the second of it."""

    def __init__(self, times=USUAL, round_s=1, pictures_every=1):
        self.judge, self.changes, self.now_s = FaultJudge(), [], 0
        self._times, self._round_s, self._every = times, round_s, pictures_every
        self._random = np.random.default_rng(0)

    def play(self, seconds, picture="moving", sound="heard", slide=100):
        for _ in range(seconds // self._round_s):
            frames = np.zeros(0 if picture == "lost" else 5 * self._round_s, SFRAME)
            numbers, description = 5 * self.now_s + np.arange(len(frames)), frames["description"]
            frames["time_s"] = numbers / 5
            frames["present"] = PRESENT["layout"] * (numbers % self._every == 0) * bool(picture)
            frames["present"] |= PRESENT["sound"] * bool(sound)
            description["sound"], description["flat"] = sound == "heard", picture == "black"
            cells = {"still": 16, "empty room": 70}.get(picture, 128)
            noise = self._random.integers(0, 30 if cells == 128 else 2, (len(frames), cells))
            description["layout"] = slide
            description["layout"][:, :cells] += noise.astype(np.uint8)
            self.now_s += self._round_s
            before = self.judge.faults
            self.judge.feed(frames, self._times, self.now_s)
            if self.judge.faults != before:
                self.changes.append((pytest.approx(self.now_s, abs=5), self.judge.faults))
        return self


@pytest.mark.parametrize("delivery", [{}, {"round_s": 5}, {"pictures_every": 12}], ids=str)
@pytest.mark.parametrize(
    ("fault", "signs", "after_s"),
    [
        ("black", {"picture": "black"}, 30),
        ("frozen", {"picture": "still"}, 120),
        ("silent", {"sound": "silent"}, 120),
        ("silent", {"sound": None}, 120),
    ],
)
def test_a_fault_begins_after_its_time_and_ends_by_itself(delivery, fault, signs, after_s):
    changes = Broadcast(**delivery).play(10).play(200, **signs).play(30).changes
    assert changes == [(10 + after_s, [fault]), (220, [])]


def test_flashes_in_a_black_channel_do_not_flap():
    broadcast = Broadcast()
    for _ in range(20):
        broadcast.play(35, "black").play(2)
    assert broadcast.changes == [(30, ["black"])]


def test_pauses_do_not_add_up():
    broadcast = Broadcast()
    for _ in range(20):
        broadcast.play(25, "black", "silent").play(1)
    assert broadcast.changes == []


def test_a_slide_show_ends_a_freeze():
    broadcast = Broadcast().play(130, "still")
    for slide in range(10):
        broadcast.play(30, "still", slide=slide)
    assert broadcast.changes == [(120, ["frozen"]), (370, [])]


@pytest.mark.parametrize(
    "signs", [{"picture": None}, {"sound": None}, {"picture": "empty room"}], ids=str
)
def test_radio_a_stream_without_sound_and_a_fixed_camera_are_no_faults(signs):
    assert Broadcast().play(600, **signs).changes == []


def test_an_outage_counts_for_nothing_and_only_a_long_one_ends_a_fault():
    broadcast = Broadcast().play(20, "black").play(40, "lost").play(20, "black").play(40, "lost")
    assert broadcast.play(10, "black").play(100, "lost").changes == [(70, ["black"]), (190, [])]


def test_a_head_end_that_describes_no_sound_has_not_lost_it():
    broadcast = Broadcast().play(10)
    broadcast.judge.forget_sound()
    assert broadcast.play(200, sound=None).changes == []


def test_turning_an_alarm_off_ends_it():
    broadcast = Broadcast().play(40, "black")
    broadcast._times = AlarmTimes(black=0)
    assert broadcast.play(100, "black").changes == [(30, ["black"]), (41, [])]


def test_an_alarm_filter_is_one_alarm_across_airings_in_a_row():
    told = []
    store = SimpleNamespace(alarm=lambda source, text: told.append((now_s, source, bool(text))))
    alarms = ChannelAlarms("A", store, SimpleNamespace(describe_alarm=lambda *_, **__: None))
    filters = {
        n: SimpleNamespace(config=SimpleNamespace(alarm=n == "slate")) for n in ("slate", "ad")
    }
    plan = {1: (1, False), 40: (1, True), 43: (2, False), 50: (2, True), 70: (3, False)}
    for now_s in range(100):
        airings = []
        if now_s in plan:
            key, final = plan[now_s]
            airing = SimpleNamespace(key=key, final=final, filter="ad" if key == 3 else "slate")
            airings = [SimpleNamespace(airing=airing)]
        update = SimpleNamespace(frames=np.zeros(0, SFRAME), airings=airings)
        alarms.follow(update, USUAL, filters, now_s)
    assert told == [(1, "A filter slate", True), (60, "A filter slate", False)]


def test_channels_and_playlists_opt_out(tmp_path):
    (tmp_path / "a.m3u").write_text("#EXTINF:0,C\nudp://127.0.0.1:1\n")
    (path := tmp_path / "c.yaml").write_text(
        "channels: [{name: A, url: 'udp://@:1', alarms: off}, {name: B, url: 'udp://@:1'}]\n"
        "playlists: [{path: a.m3u, alarms: {frozen: Off, silent: 10m}}]"
    )
    times = [tuple(dict(one.alarms).values()) for one in load_config(path).channels]
    assert times == [(0, 0, 0), (30, 120, 120), (30, 0, 600)]
    path.write_text("channels: [{name: A, url: 'udp://@:1', alarms: {black: soon}}]")
    with pytest.raises(UsageError, match="length of time"):
        load_config(path)


def test_airings_past_the_bound_on_labels_are_still_counted(monkeypatch):
    monkeypatch.setattr(tally, "MAX_PAIRS", 3)
    counts = tally.AiringTally()
    for channel, name in ["Ax", "Ay", "Bx", "By", "Bz", "Bx"]:
        counts.add(channel, name)
    assert (counts.of("A"), counts.of("B")) == ({"x": 1, "y": 1}, {"x": 2, "": 2})
    counts.forget("A")
    counts.add("B", "y")
    assert (counts.of("A"), counts.of("B")) == ({}, {"x": 2, "y": 1, "": 2})
