import numpy as np
import pytest

from stbfilter.engine.watched import WatchedTime
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT, SFRAME

BOTH = ALL_PRESENT | PRESENT["sound"]


def stretches(times_s, present=BOTH):
    frames = np.zeros(len(times_s), SFRAME)
    frames["time_s"], frames["present"] = times_s, present
    return WatchedTime(float).feed(frames)


@pytest.mark.parametrize(
    ("times_s", "expected"),
    [
        ([0, 0.2, 1, 1.2], [(0, 1.2)]),
        ([0, 0.2, 2, 2.2, 4, 4.2], [(0, 0.2), (2, 2.2), (4, 4.2)]),
        ([0, 3, 6, 9, 30, 51], [(0, 0), (3, 9), (30, 30), (51, 51)]),
    ],
)
def test_a_gap_is_not_watched_but_a_slide_show_is(times_s, expected):
    assert [each[:2] for each in stretches(times_s)] == expected


def test_a_stretch_ends_where_the_sound_or_the_picture_stays_away():
    present = [BOTH, *[ALL_PRESENT] * 4, BOTH, *[PRESENT["sound"]] * 4]
    assert stretches(np.arange(10) / 2, present) == [
        (0, 1, None),
        (1, 2, "sound"),
        (2, 3.5, None),
        (3.5, 4.5, "picture"),
    ]
