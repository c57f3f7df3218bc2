import numpy as np
import pytest

from stbfilter.daemon.look_back import share_out

MB = 1_000_000


def test_a_long_airing_borrows_what_quiet_channels_leave():
    limits = share_out(1000 * MB, [MB] * 50, [20 * MB] * 5 + [16 * MB] * 45)
    assert min(limits[:5]) > 40 * MB
    assert limits[5:] == pytest.approx([20 * MB] * 45)


def test_when_all_want_more_each_has_its_share_by_rate():
    assert share_out(30 * MB, [0.9 * MB, 1.9 * MB], [50 * MB] * 2) == [10 * MB, 20 * MB]
    assert share_out(MB, [], []) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_round_of_growth_stays_under_the_total(seed):
    random = np.random.default_rng(seed)
    rates, held = random.uniform(0, 3 * MB, 30), random.integers(0, 60 * MB, 30)
    assert np.minimum(held + rates, share_out(1000 * MB, rates, held)).sum() <= 1000 * MB
