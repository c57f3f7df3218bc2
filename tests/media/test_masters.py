"""Masters are put together from pieces, each a picture for every tick and its sound."""

from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from stbfilter.descriptors.catalog import Picture
from stbfilter.media.cues import SIGHT, SightCues, sound_cues
from stbfilter.media.masters import spot_end, spot_start
from tests.descriptors.test_preparation import colour_bars
from tests.support import footage
from tests.support.examples import pips, silence, tone


@cache
def plate(text, ground="#203040", digit="", sweep=0):
    image = Image.new("RGB", footage.SIZE, ground) if ground else Image.fromarray(colour_bars())
    pen = ImageDraw.Draw(image)
    if sweep:
        pen.pieslice((-40, -110, 360, 290), -90, sweep - 90, "#999")
    pen.text((20, 30), text, "white", ImageFont.load_default(16))
    pen.text((160, 100), digit, "white", ImageFont.load_default(70), "mm")
    return np.array(image)


@cache
def moving(seconds):
    return list(footage.frames([(1, seconds / 2), (2, seconds / 2)], fps=10))


def held(rgb, seconds, sound=silence):
    return [rgb] * round(seconds * 10), sound(seconds)


def tune(seconds):
    return footage.tune(1, seconds)


def clicks(seconds):
    click = np.random.default_rng(0).normal(0, 0.1, 80)
    return np.tile(np.concatenate([click, silence(0.99)]), seconds)


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.0005, len(silence(seconds)))


def black(seconds, sound=silence):
    return held(footage.picture(footage.BLACK), seconds, sound)


def countdown(seconds, sound=silence):
    return [plate("ACME", digit=str(9 - tick // 10)) for tick in range(seconds * 10)], sound(
        seconds
    )


def film_leader():
    ticks = range(40)
    return [plate("", "#555", str(6 - t // 10), 1 + t % 10 * 36) for t in ticks], silence(4)


BARS, SLATE, CARD = held(colour_bars(), 2, tone), plate("ACME 10 s"), plate("Buy ACME", "#c03020")
SPOT = moving(4), tune(4)
FREEZE = held(SPOT[0][-1], 5)
EASING = [footage.picture(4, 2 - 2 * 0.6**tick) for tick in range(20)], tune(2)
TWO_POP = held(plate("", "#555", "2"), 0.1, tone)

LEADERS = {
    "bars, slate and black": [BARS, held(SLATE, 3), black(2)],
    "bars alone": [BARS],
    "bars with an ident": [held(plate("STUDIO 4", None), 3, tone), black(1)],
    "bars and a slate": [BARS, held(SLATE, 3)],
    "black, bars, black": [black(0.5), BARS, black(0.5)],
    "a slate on black": [held(plate("ACME 10 s", "black"), 3), black(2)],
    "a slate that is read out": [BARS, held(SLATE, 2, tune), black(2)],
    "a photograph as a slate": [held(footage.picture(5), 3), black(2)],
    "two slates": [held(SLATE, 2), held(plate("Agency", "#888"), 2), black(1)],
    "a slate in hiss": [held(SLATE, 3, hiss), black(2, hiss)],
    "a countdown with pips": [countdown(4, pips), black(2)],
    "a countdown with clicks": [countdown(4, clicks), black(2)],
    "a countdown straight into the spot": [countdown(3)],
    "a time code straight into the spot": [
        ([plate(f"ACME 10:00:{tick / 10:04.1f}") for tick in range(40)], silence(4))
    ],
    "a film leader with its pop": [film_leader(), TWO_POP, black(1.9)],
    "black": [black(2)],
}
TRAILERS = {
    "black": [black(2)],
    "a freeze": [FREEZE],
    "a freeze and black": [FREEZE, black(2)],
    "black with a pop": [black(2), TWO_POP, black(1)],
    "black and bars": [black(1), BARS],
}
SPOTS = {
    "opens on a still": [held(CARD, 3, tune), SPOT],
    "opens on a silent still": [held(CARD, 2), SPOT],
    "dips to black after a title": [held(CARD, 2, tune), black(0.4, tune), SPOT],
    "ends on a card": [SPOT, held(CARD, 5, tune)],
    "ends on a silent card": [SPOT, held(CARD, 3)],
    "ends on a short freeze": [SPOT, held(SPOT[0][-1], 1)],
    "ends on a picture that comes to rest": [SPOT, EASING, held(EASING[0][-1], 5, tune)],
    "is one still": [held(CARD, 10, tune)],
}


def kept(pieces):
    """With its sound, and without."""
    cues = SightCues()
    sight = np.array([cues.of(Picture(rgb, 16 / 9)) for piece in pieces for rgb in piece[0]], SIGHT)
    sound = sound_cues(np.concatenate([piece[1] for piece in pieces]).astype(np.float32))
    for heard in (sound, np.zeros_like(sound)):
        start = spot_start(sight, heard)
        end = start + spot_end(sight[start:], heard[start:], not sight["black"][:start].all())
        yield pytest.approx((start / 10, end / 10), abs=0.25)


def length_s(pieces):
    return sum(len(frames) for frames, _ in pieces) / 10


@pytest.mark.parametrize("style", LEADERS)
def test_a_leader_is_left_out(style):
    start_s = length_s(LEADERS[style])
    assert [*kept([*LEADERS[style], SPOT])] == [(start_s, start_s + 4)] * 2


@pytest.mark.parametrize("style", TRAILERS)
def test_what_follows_the_spot_is_left_out(style):
    assert [*kept([SPOT, *TRAILERS[style]])] == [(0, 4)] * 2


@pytest.mark.parametrize("style", SPOTS)
def test_a_spot_keeps_its_own_stills_with_and_without_a_leader(style):
    assert [*kept(SPOTS[style])] == [(0, length_s(SPOTS[style]))] * 2
    if "ends on a s" not in style:
        with_leader = kept([BARS, countdown(3), black(2), *SPOTS[style]])
        assert next(with_leader) == (7, 7 + length_s(SPOTS[style]))


def test_a_card_that_runs_into_the_freeze_ends_with_its_sound_or_after_three_seconds():
    pieces = [BARS, black(1), SPOT, held(CARD, 4, tune), held(CARD, 10)]
    assert [*kept(pieces)] == [(3, 11), (3, 10)]


def test_sound_over_black_is_part_of_the_spot():
    assert next(kept([black(2), black(1, tune), SPOT, black(1, tune), black(2)])) == (2, 8)


@pytest.mark.parametrize("trailer", [[held(SPOT[0][-1], 2)], [black(2), held(SLATE, 3)]])
def test_silence_tells_a_short_freeze_or_a_closing_slate_from_the_spot(trailer):
    assert [*kept([SPOT, *trailer])] == [(0, 4), (0, 4 + length_s(trailer))]
