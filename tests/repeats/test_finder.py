import itertools

import numpy as np
import pytest

from stbfilter.repeats import catalogue
from stbfilter.repeats.catalogue import MotifCatalogue
from stbfilter.repeats.finder import PAUSE, RepeatFinder
from stbfilter.repeats.reel import ReelWinder, Spell, reel_of
from stbfilter.repeats.reels import RepeatTally, repeats_in
from tests.repeats.air import aired, black, dubbed, join, radio, shots, still

A, B, C = shots(20), shots(10), shots(30)


def reel(frames):
    return reel_of(frames, 0, len(frames))


def outline(repeats):
    """Each repeat as its length in whole seconds, and how often it aired."""
    return sorted((round(spells[0].length / 5), len(spells)) for spells in repeats)


def found(*channels):
    return outline(repeats_in({str(n): reel(aired(*parts)) for n, parts in enumerate(channels)}))


def test_airings_are_found_across_channels_with_their_edges():
    reels = {"one": reel(aired(40, A, 1000, A, 5)), "two": reel(aired(A, 30))}
    assert repeats_in(reels) == [[("one", 200, 300), ("one", 5300, 5400), ("two", 0, 100)]]


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
@pytest.mark.parametrize(("lone", "expected"), [(A, [(10, 2), (20, 3)]), (B, [(10, 3), (20, 2)])])
def test_neighbours_come_apart_if_either_airs_elsewhere(order, lone, expected):
    channels = [(30, A, B, 30), (20, A, B, 30), (25, lone, 30)]
    assert found(*(channels[n] for n in order)) == expected


KEEPS_PAIRS = pytest.mark.xfail(reason="pairs that stay listed take 5 of one advert's 28 airings")


@pytest.mark.parametrize("seed", [0, 1, 2, pytest.param(3, marks=KEEPS_PAIRS)])
def test_shuffled_breaks_give_each_advert_once(seed):
    rng = np.random.default_rng(seed)
    adverts = [shots(seconds) for seconds in (6, 10, 15, 20, 30, 40)]
    breaks = [[30, *(adverts[n] for n in rng.permutation(6)[:4])] for _ in range(40)]
    parts = [part for each in breaks for part in each]
    times = [(len(advert) // 5, sum(part is advert for part in parts)) for advert in adverts]
    # Every pair meets again and again here, so a few airings may stay listed as pairs.
    listed = found(parts[:100], parts[100:])
    for seconds, count in times:
        assert [n for length, n in listed if length == seconds] == [pytest.approx(count, abs=3)]
    assert len(listed) <= len(times) + 2


@pytest.mark.parametrize("order", ["LLSS", "LSLS", "SLSL", "SSLL"])
def test_a_long_and_a_short_cut_are_separate(order):
    cuts = {"L": C, "S": join(C[:40], C[-35:])}
    assert found(*((20, cuts[each], 20) for each in order)) == [(15, 2), (30, 2)]


def test_a_cut_that_is_the_start_of_another_is_separate_once_both_are_usual():
    assert found([part for _ in range(6) for part in (20, C[:75], 20, C)]) == [(15, 6), (30, 6)]


def test_siblings_keep_the_end_card_that_they_share():
    card = shots(6)
    one, other = join(A, card), join(B, card)
    assert found((20, one, 20, other, 20), (20, one, 20, other, 20)) == [(16, 2), (26, 2)]


def test_an_end_card_does_not_stick_to_what_follows_it_twice():
    card = still(3)
    one, other = join(A, card), join(B, card)
    assert found((20, one, C, 20, other, C, 20), (20, one, 20, other)) == [
        (13, 2),
        (23, 2),
        (30, 2),
    ]


def test_one_clipped_airing_does_not_shorten_a_repeat():
    assert found((20, A[:-10], 20, A, 20, A, 20)) == [(20, 2)]


def test_sound_carries_an_edge_over_a_shot_that_does_not_match():
    boxed = join(A)
    boxed["description"]["layout"][-15:] = shots(3)["description"]["layout"]
    assert found((20, A, 20, boxed, 20, A, 20)) == [(20, 3)]


def test_an_advert_may_follow_itself():
    assert found((20, B, B, 20)) == [(10, 2)]


@pytest.mark.thorough
def test_a_studio_a_test_card_and_black_are_no_repeats():
    rng = np.random.default_rng(2)
    cameras, card = [still(12) for _ in range(3)], still(200)
    studio = [dubbed(cameras[n][: rng.integers(10, 60)]) for n in rng.integers(3, size=300)]
    assert found(studio, (card, 20, black(60), 20, card), (black(60), card[:100], 9)) == []


def test_a_rerun_is_not_listed_but_an_advert_in_it_is():
    programme = join(shots(700), A, shots(500))
    bannered = join(programme)
    for at in range(200, len(bannered), 500):
        bannered[at : at + 30] = shots(6)
    assert found((30, programme, 30), (100, bannered, 20, A)) == [(20, 3)]


def test_radio_is_gone_through_by_its_sound():
    spot, song = radio(20), radio(200)
    assert found((radio(30), spot, song, radio(40)), (song, radio(30), spot)) == [(20, 2)]


def study(reels, step, shares_clock):
    motifs, tally = MotifCatalogue(), RepeatTally()
    finder = RepeatFinder(lambda at: reels[at.channel].part(*at[1:]), motifs, shares_clock)
    for first in range(0, max(each.end for each in reels.values()) + PAUSE + 1, step):
        for channel in reels:
            finder.study(Spell(channel, first, first + step))
            tally.take(motifs.take_news())
    return motifs, outline(tally.repeats().values())


@pytest.mark.parametrize("step", [37, 240, 4500])
def test_the_size_of_the_steps_does_not_matter(step):
    programme = shots(300)
    reels = {"one": aired(20, A, B, programme, 20, C), "two": aired(70, B, C, 40, A, 20, programme)}
    reels = {name: reel(frames) for name, frames in reels.items()}
    assert study(reels, step, True)[1] == [(10, 2), (20, 2), (30, 2)]


def test_a_short_simulcast_is_no_repeat():
    reels = {"one": reel(aired(20, C, 40)), "two": reel(aired(23, C, 40))}
    assert study(reels, 100, True)[1] == []


def test_the_catalogue_is_bounded_and_keeps_what_airs_most(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_TICKS", 400)
    twice = [part for each in (shots(10) for _ in range(20)) for part in (15, each, 15, each)]
    motifs, _ = study({"one": reel(aired(*[15, A] * 5, *twice))}, 500, True)
    lengths = [motif.length for motif in motifs.motifs.values()]
    assert sum(lengths) <= 400
    assert 100 in lengths


def test_a_reel_is_the_same_however_its_frames_come():
    frames, winder = join(aired(50), aired(30, start_s=70)), ReelWinder()
    for row in range(len(frames)):
        winder.feed(frames[row : row + 1])
    moments = winder.reel().moments
    assert np.array_equal(moments["has_picture"], np.repeat([True, False, True], [250, 100, 150]))
    assert np.array_equal(moments["sound"][350:], frames["description"]["sound"][250:])
