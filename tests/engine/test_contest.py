"""Sound, and filters that compete. A spot has parts of scenes, and parts of noises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stbfilter.descriptors.sound import words_at
from stbfilter.engine.airing import Difference
from stbfilter.engine.examples import ClipExample, ClipFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.looks import Verdict
from stbfilter.engine.matcher import Matcher
from stbfilter.metadata.sframe import PRESENT, SFRAME
from tests.engine.test_matcher import ADVERT, FILLER, channel, clip, events, spans

RATE = 8000
SPORT = (91, 10)


@cache
def noise(seed):
    """A minute of sound whose spectrum keeps changing, as that of speech does."""
    rng = np.random.default_rng(seed)
    spectra = np.fft.rfft(rng.normal(size=(600, 800))) * rng.lognormal(0, 1, (600, 401))
    return (np.fft.irfft(spectra).ravel() / 30).astype(np.float32)


def sound(*parts):
    """Each part is (seed, seconds) or (seed, seconds, start_s). A seed of None is silence."""
    return np.concatenate(
        [
            noise(seed or 0)[round(sum(start) * RATE) :][: round(seconds * RATE)] * bool(seed)
            for seed, seconds, *start in parts
        ]
    )


TALK, VOICE, OTHER_VOICE = sound((50, 3)), sound((51, 10)), sound((52, 10))


def on_air(frames, *sounds, late_s=0.0):
    """S-frames with sound, and a little noise on it. Without frames, it is radio."""
    samples = np.concatenate([sound((None, late_s)), *sounds])
    samples += noise(99)[: len(samples)] * (samples != 0) / 20
    if frames is None:
        frames = np.zeros(len(samples) * 5 // RATE, SFRAME)
        frames["time_s"] = np.arange(len(frames)) / 5
    moments = np.round((frames["time_s"][:, None] + np.arange(5) / 25) * RATE).astype(int)
    frames["description"]["sound"] = words_at(samples, moments.ravel()).reshape(-1, 5)
    frames["present"] |= PRESENT["sound"]
    return frames


def spot(parts, samples, name="advert", file=None, **settings):
    words = words_at(samples, np.arange(0, len(samples), 80))
    digest = f"{parts} {hash(words.tobytes())} {file}"
    pictures = clip(parts).example if parts else None
    empty = ClipExample("", "layout", np.zeros((0, 1, 128), np.uint8), np.zeros(0, bool))
    example = replace(pictures or empty, digest=digest, words=words, file=file)
    return ClipFilter(name, example, **settings)


def in_break(*parts):
    return channel(FILLER, *parts, FILLER)


def told(found):
    return [(each.filter, each.whole, each.differs) for each in found]


@pytest.mark.parametrize("late_s", [0, 0.03, 0.5])
def test_picture_and_sound_make_one_event_with_the_edges_of_the_picture(late_s):
    found = events(on_air(in_break(*ADVERT), TALK, VOICE, TALK, late_s=late_s), spot(ADVERT, VOICE))
    assert told(found) == [("advert", True, ())] and spans(found) == [(3, 13)]


def test_sound_finds_an_advert_whose_picture_is_hidden():
    found = events(on_air(in_break(SPORT), TALK, VOICE, TALK), spot(ADVERT, VOICE))
    assert told(found) == [("advert", True, ())] and spans(found) == [(3, 13)]


def test_an_advert_that_shrinks_half_way_is_still_one_whole_event():
    found = events(on_air(in_break(ADVERT[0], (91, 6)), TALK, VOICE, TALK), spot(ADVERT, VOICE))
    assert told(found) == [("advert", True, ())] and spans(found) == [(3, 13)]


ONE_PHRASE = sound((51, 4), (52, 1.5), (51, 4.5, 5.5))


@pytest.mark.parametrize("heard", [OTHER_VOICE, sound((None, 10)), ONE_PHRASE])
def test_a_dubbed_or_mute_airing_differs_in_sound(heard):
    found = events(on_air(in_break(*ADVERT), TALK, heard, TALK), spot(ADVERT, VOICE))
    assert told(found) == [("advert", True, ("sound",))]


def test_a_stream_or_an_example_without_sound_is_judged_by_its_picture():
    whole = [("advert", True, ())]
    assert told(events(in_break(*ADVERT), spot(ADVERT, VOICE))) == whole
    assert told(events(on_air(in_break(*ADVERT), TALK, VOICE, TALK), clip(ADVERT))) == whole


def test_a_cut_down_does_not_differ_in_sound():
    heard = sound((51, 4), (51, 3, 7))
    found = events(on_air(in_break(ADVERT[0], ADVERT[2]), TALK, heard, TALK), spot(ADVERT, VOICE))
    assert told(found) == [("advert", False, ())]


@pytest.mark.parametrize("aired", ["one", "other"])
def test_sound_chooses_between_voices_and_the_event_is_corrected_not_doubled(aired):
    filters = spot(ADVERT, VOICE, "one"), spot(ADVERT, OTHER_VOICE, "other")
    frames = on_air(in_break(*ADVERT), TALK, {"one": VOICE, "other": OTHER_VOICE}[aired], TALK)
    matcher = Matcher(FilterSet(filters))
    prompt = matcher.feed(frames[:30])
    reports = prompt + matcher.feed(frames[30:])
    assert prompt and len({each.key for each in reports}) == 1
    assert [each.final for each in reports].count(True) == 1
    assert (reports[-1].filter, len(reports[-1].resembles)) == (aired, 1)


@pytest.mark.parametrize("short", [ADVERT[:1], ADVERT[1:2], ADVERT[1:], (ADVERT[0], ADVERT[2])])
def test_a_short_cut_is_not_counted_inside_the_long_one_nor_the_long_in_the_short(short):
    filters = clip(ADVERT, "long"), clip(short, "short")
    found = events(channel(FILLER, *ADVERT, FILLER, *short, FILLER), *filters)
    assert told(found) == [("long", True, ()), ("short", True, ())]


def test_a_long_spot_that_is_cut_short_is_partial():
    filters = clip(ADVERT, "long"), clip(ADVERT[:1], "short")
    assert told(events(in_break(*ADVERT[:2]), *filters)) == [("long", False, ())]


def test_neighbours_that_together_resemble_a_third_spot_are_two_events():
    filters = clip(ADVERT, "long"), clip(ADVERT[:1], "one"), clip(ADVERT[2:], "other")
    found = events(in_break(ADVERT[0], ADVERT[2]), *filters)
    assert told(found) == [("one", True, ()), ("other", True, ())]


def test_independent_filters_and_twins_do_not_compete():
    card = replace(clip(ADVERT[2:], "card"), independent=True)
    found = events(in_break(*ADVERT), clip(ADVERT), clip(ADVERT, "twin"), card)
    assert sorted(each.filter for each in found) == ["advert", "card", "twin"]
    assert all(each.whole and not each.resembles for each in found)


def test_a_sound_filter_is_found_on_radio_again_and_again():
    found = events(on_air(None, TALK, VOICE, VOICE, VOICE[: 5 * RATE], TALK), spot(None, VOICE))
    assert spans(found) == [(3, 13), (13, 23), (23, 28)]
    assert [each.whole for each in found] == [True, True, False]


def test_a_short_jingle_is_found():
    jingle = sound((53, 2))
    assert spans(events(on_air(None, TALK, jingle, TALK), spot(None, jingle))) == [(3, 5)]


def test_shared_music_under_other_words_is_no_airing():
    music = sound((53, 14))
    ours, theirs = (music + sound((None, 4), (seed, 7), (None, 3)) for seed in (51, 52))
    assert not events(on_air(None, TALK, theirs, TALK), spot(None, ours))
    assert not events(on_air(in_break((91, 14)), TALK, theirs, TALK), spot((*ADVERT, (5, 4)), ours))


def test_silence_and_tone_are_no_airing():
    tone = np.sin(np.arange(10 * RATE, dtype=np.float32) * np.pi / 4) / 4
    example = spot(None, np.concatenate([tone, sound((None, 5), (51, 2))]))
    assert not events(on_air(None, TALK, tone, sound((None, 5)), TALK), example)


def looked_at(verdict):
    filters = [spot(ADVERT, VOICE, name, f"/{name}.mp4") for name in ("milk", "beef")]
    matcher = Matcher(FilterSet(filters), can_look=True)
    reports = matcher.feed(on_air(channel(FILLER, *ADVERT, FILLER), TALK, VOICE, TALK))
    assert reports and not any(each.final for each in reports) and matcher.held_from_s <= 3
    [look] = matcher.looks()
    assert [subject.file for subject in look.subjects] == ["/beef.mp4", "/milk.mp4"]
    [final] = matcher.settle(look.key, verdict)
    assert final.final and final.key == reports[0].key and matcher.held_from_s == np.inf
    return final


def test_a_close_look_chooses_between_versions():
    final = looked_at(Verdict(1, Difference(12, 9, 0.1, 0.2, 0.3, 0.4)))
    assert (final.filter, final.resembles, final.checked) == ("milk", ("beef",), True)
    assert final.differs == ("picture",) and final.difference.airing_s == pytest.approx(9)


def test_without_its_close_look_an_event_stands_and_says_so():
    final = looked_at(None)
    assert (final.whole, final.differs, final.checked) == (True, (), False)
    assert final.unsettled and not looked_at(Verdict()).unsettled


SPOTS = {
    "long": (ADVERT, VOICE),
    "dub": (ADVERT, OTHER_VOICE),
    "short": (ADVERT[1:], VOICE[32000:]),
}


@settings(max_examples=20)
@given(st.lists(st.sampled_from([*SPOTS]), min_size=1, max_size=4), st.integers(1, 200))
def test_any_break_gives_an_event_for_each_spot_however_it_is_batched(names, batch):
    parts = [part for name in names for part in SPOTS[name][0]]
    frames = on_air(in_break(*parts), TALK, *(SPOTS[name][1] for name in names), TALK)
    matcher = Matcher(FilterSet([spot(*each, name) for name, each in SPOTS.items()]))
    reports = [r for at in range(0, len(frames), batch) for r in matcher.feed(frames[at:][:batch])]
    finals = [each for each in reports + matcher.flush() if each.final]
    assert told(finals) == [(name, True, ()) for name in names]
    assert {each.key for each in reports} <= {each.key for each in finals}


def test_a_still_that_two_clips_fit_for_minutes_gives_events_all_along():
    filters = FilterSet([clip(((6, 5, 0, 0),), "five"), clip(((6, 7, 0, 0),), "seven")])
    reports = Matcher(filters).feed(channel((6, 300, 0, 0)))
    assert max(each.end_s for each in reports if each.final) > 200
