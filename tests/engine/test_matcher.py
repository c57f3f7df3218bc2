from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from stbfilter.descriptors.catalog import Picture
from stbfilter.descriptors.describe import describe
from stbfilter.engine.examples import ClipExample, ClipFilter, PictureExample, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.filtering.measure import preset
from stbfilter.media.examples import frame_views, picture_views
from stbfilter.metadata.annotator import Annotator
from tests.support.footage import BLACK, picture

FILLER = (90, 3)
ADVERT = ((2, 4), (3, 3), (4, 3))


def part(seed, seconds, start_s=0.0, speed=1.0):
    return seed, seconds, start_s, speed


def shown(parts, rate_hz, phase_s=0.0):
    """(time, seed, time in the scene) at each tick. A part's speed of 0 makes a still scene."""
    ticks, begins_s = [], 0.0
    for seed, seconds, start_s, speed in (part(*each) for each in parts):
        while (time_s := len(ticks) / rate_hz + phase_s) < begins_s + seconds - 1e-6:
            ticks.append((time_s, seed, round(start_s + (time_s - begins_s) * speed, 2)))
        begins_s += seconds
    return ticks


@cache
def described(seed, time_s):
    return describe(Picture(picture(seed, time_s), 16 / 9))


def channel(*parts, phase_s=0.0):
    annotator = Annotator()
    ticks = shown(parts, 5, phase_s)
    return np.concatenate([annotator.sframe(described(*at), time_s) for time_s, *at in ticks])


@cache
def clip(parts, name="advert", descriptor="layout", channels=None):
    views = [
        frame_views([Picture(picture(*at), 16 / 9)], descriptor) for _, *at in shown(parts, 10)
    ]
    example = ClipExample(repr(parts), descriptor, *map(np.array, zip(*views, strict=True)))
    return ClipFilter(name, example, channels=channels)


def still(seed, name="card", channels=None):
    example = PictureExample(picture_views(Picture(picture(seed), 16 / 9)))
    return PictureFilter(name, example, preset("copy"), channels)


def events(frames, *filters, name=""):
    matcher = Matcher(FilterSet(filters), name)
    found = [each for at in range(len(frames)) for each in matcher.feed(frames[at : at + 1])]
    return [each for each in found + matcher.flush() if each.final]


def spans(found):
    return [pytest.approx((each.start_s, each.end_s), abs=0.25) for each in found]


@pytest.mark.parametrize("descriptor", ["layout", "markov"])
def test_an_airing_is_one_whole_event(descriptor):
    [event] = found = events(channel(FILLER, *ADVERT, FILLER), clip(ADVERT, "a", descriptor))
    assert spans(found) == [(3, 13)]
    assert (event.whole, event.coverage, event.clip_start_s, event.clip_end_s) == (True, 1, 0, 10)
    assert event.score > 0.9


def test_an_airing_is_confirmed_within_three_seconds():
    [first, *_] = Matcher(FilterSet([clip(ADVERT)])).feed(channel(FILLER, (2, 3)))
    assert not first.final and first.start_s == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("phase_s", [0, 0.05, 0.1, 0.15])
def test_a_bumper_of_three_seconds_is_found_at_any_phase(phase_s):
    found = events(channel(FILLER, (5, 3), FILLER, phase_s=phase_s), clip(((5, 3),)))
    assert spans(found) == [(3, 6)] and found[0].whole


@pytest.mark.parametrize("parts", [ADVERT, ((6, 5, 0, 0),)], ids=["moving", "still"])
def test_the_same_clip_twice_in_a_row_is_two_events(parts):
    seconds = clip(parts).example.duration_s
    found = events(channel(FILLER, *parts, *parts, FILLER), clip(parts))
    assert spans(found) == [(3, 3 + seconds), (3 + seconds, 3 + 2 * seconds)]
    assert all(each.whole for each in found)


@pytest.mark.parametrize("speed", [0.9, 1.1])
def test_a_change_of_speed_is_still_whole(speed):
    faster = [(seed, seconds / speed, 0, speed) for seed, seconds in ADVERT]
    found = events(channel(FILLER, *faster, FILLER), clip(ADVERT))
    assert spans(found) == [(3, 3 + 10 / speed)] and found[0].whole


def test_a_cut_down_is_one_partial_event():
    found = events(channel(FILLER, ADVERT[0], ADVERT[2], FILLER), clip(ADVERT))
    assert spans(found) == [(3, 10)]
    assert not found[0].whole and found[0].coverage == pytest.approx(0.7, abs=0.05)


def test_an_extract_says_which_part_aired():
    [event] = events(channel(FILLER, ADVERT[1], FILLER), clip(ADVERT))
    assert (event.clip_start_s, event.clip_end_s) == pytest.approx((4, 7), abs=0.2)
    assert not event.whole


def test_of_two_adverts_with_one_end_card_only_the_one_that_aired_is_reported():
    other = clip(((7, 7), ADVERT[2]), "other")
    [event] = events(channel(FILLER, *ADVERT, FILLER), clip(ADVERT), other)
    assert (event.filter, event.whole, event.resembles) == ("advert", True, ("other",))


def test_an_advert_with_another_ending_is_partial():
    [event] = events(channel(FILLER, *ADVERT[:2], (4, 2), (8, 1), FILLER), clip(ADVERT))
    assert not event.whole


def test_black_is_no_evidence_either_way():
    faded = ((BLACK, 1), (2, 2), (BLACK, 4), (3, 2), (BLACK, 1))
    found = events(channel((BLACK, 12), FILLER, *faded, FILLER), clip(faded))
    assert spans(found) == [(15, 25)] and found[0].whole


def test_lost_s_frames_do_not_split_an_airing():
    frames = channel(FILLER, *ADVERT, FILLER)
    kept = (np.arange(len(frames)) % 7 != 3) & (np.abs(frames["time_s"] - 8) > 1.2)
    found = events(frames[kept], clip(ADVERT))
    assert spans(found) == [(3, 13)] and found[0].whole


def test_nothing_is_found_where_nothing_aired():
    assert not events(channel(FILLER, (5, 3), (7, 7), (BLACK, 3)), clip(ADVERT), still(2))


def test_passing_frames_merge_across_a_short_gap_only():
    card = (6, 2, 0, 0)
    found = events(channel(FILLER, card, (90, 1), card, FILLER, card), still(6))
    assert spans(found) == [(3, 8), (11, 13)]
    assert len({each.key for each in found}) == 2


def test_a_filter_watches_only_its_channels():
    frames, news = channel(*ADVERT), frozenset({"News"})
    filters = clip(ADVERT, channels=news), still(2, channels=news)
    assert len(events(frames, *filters, name="News")) == 2
    assert not events(frames, *filters, name="Sport")


def test_other_filters_come_and_go_during_an_airing():
    frames, filters = channel(FILLER, *ADVERT, FILLER), FilterSet([clip(((5, 3),), "x")])
    filters = filters.updated([clip(((5, 3),), "x"), clip(ADVERT)])
    matcher = Matcher(filters)
    found = matcher.feed(frames[:40])
    found += matcher.use(filters.updated([still(9), clip(ADVERT), clip(((6, 5, 0, 0),), "y")]))
    found += matcher.feed(frames[40:])
    assert spans(each for each in found if each.final) == [(3, 13)]


def test_removing_a_filter_ends_its_open_event():
    filters = FilterSet([clip(((6, 5, 0, 0),)), still(6)])
    matcher = Matcher(filters)
    opened = {each.key for each in matcher.feed(channel((6, 4, 0, 0)))}
    assert {each.key for each in matcher.use(filters.updated([])) if each.final} == opened
    assert len(opened) == 2 and not matcher.flush()


@pytest.mark.parametrize("speed", [0, 0.1, 1])
@pytest.mark.parametrize("seconds", [3, 3.1, 4])
def test_a_short_clip_three_times_running_is_three_events(seconds, speed):
    parts = ((6, seconds, 0, speed),)
    found = events(channel(FILLER, *parts * 3, FILLER), clip(parts))
    assert spans(found) == [(3 + n * seconds, 3 + (n + 1) * seconds) for n in range(3)]


@pytest.mark.parametrize("edit", [{"sensitivity": "strict"}, {"channels": frozenset({"News"})}])
def test_a_filter_that_is_edited_while_it_airs_gives_one_event(edit):
    frames, filters = channel(FILLER, *ADVERT, FILLER), FilterSet([clip(ADVERT)])
    matcher = Matcher(filters, "News")
    found = matcher.feed(frames[:40])
    found += matcher.use(filters.updated([replace(clip(ADVERT), **edit)]))
    found += matcher.feed(frames[40:])
    [event] = finals = [each for each in found if each.final]
    assert spans(finals) == [(3, 13)] and event.whole and len({each.key for each in found}) == 1


def test_a_filter_that_leaves_the_channel_while_it_airs_ends_its_event():
    frames, filters = channel(FILLER, *ADVERT, FILLER), FilterSet([clip(ADVERT)])
    matcher = Matcher(filters, "News")
    matcher.feed(frames[:40])
    [event] = matcher.use(filters.updated([clip(ADVERT, channels=frozenset({"Sport"}))]))
    assert event.final and not event.whole and not matcher.feed(frames[40:])
