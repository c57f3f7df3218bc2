import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from stbfilter.descriptors.borders import nested_boxes
from stbfilter.descriptors.catalog import LAYOUT_NORM, Picture
from stbfilter.descriptors.describe import describe
from stbfilter.filtering.measure import preset
from stbfilter.media.examples import picture_views
from tests.support.footage import SIZE, picture

RADIUS = preset("copy").radius


def inset(rgb, box, colour=(0, 0, 0)):
    left, top, right, bottom = box
    canvas = Image.new("RGB", SIZE, colour)
    canvas.paste(Image.fromarray(rgb).resize((right - left, bottom - top)), (left, top))
    return np.array(canvas)


def branded(rgb):
    rgb = rgb.copy()
    rgb[9:33, 265:308], rgb[152:176], rgb[157:164, 10:250] = 255, (0, 0, 128), (255, 255, 0)
    return rgb


def promoted(rgb):
    rgb = inset(rgb, (80, 0, 320, 135), (255, 165, 0))
    rgb[158:167, 96:288] = 255
    return rgb


def on_gradient(rgb):
    canvas = np.empty_like(rgb)
    canvas[:] = np.linspace((150, 0, 90), (250, 40, 200), SIZE[0])
    canvas[12:138, 16:240] = Image.fromarray(rgb).resize((224, 126))
    return canvas


def noisy(rgb):
    blurred = np.array(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(1)))
    return (blurred + np.random.default_rng(0).normal(0, 8, rgb.shape)).clip(0, 255).astype("u1")


CHANGES = {
    "pillarbox": lambda rgb: inset(rgb, (40, 0, 280, 180)),
    "grey pillarbox": lambda rgb: inset(rgb, (40, 0, 280, 180), (90, 90, 90)),
    "windowbox": lambda rgb: inset(rgb, (32, 18, 288, 162)),
    "logo and ticker": branded,
    "ticker over a letterbox": lambda rgb: branded(inset(rgb, (0, 22, 320, 158))),
    "squeezed": promoted,
    "squeezed with its bars": lambda rgb: promoted(inset(rgb, (40, 0, 280, 180))),
    "squeezed into black": lambda rgb: inset(rgb, (0, 0, 240, 135)),
    "squeezed into a gradient": on_gradient,
    "zoom": lambda rgb: inset(rgb[13:167, 24:296], (0, 0, *SIZE)),
    "centre cut": lambda rgb: inset(rgb[:, 40:280], (40, 0, 280, 180)),
    "mirror": lambda rgb: rgb[:, ::-1].copy(),
    "gamma": lambda rgb: (255 * (rgb / 255) ** 0.65).astype("u1"),
    "dark": lambda rgb: rgb // 8,
    "noise": noisy,
}


def distance(example, shown):
    views = picture_views(Picture(example, 16 / 9))["layout"].astype(int)
    return np.abs(views - describe(Picture(shown, 16 / 9))["layout"]).sum(1).min() / LAYOUT_NORM


@pytest.mark.parametrize("change", CHANGES)
def test_an_altered_picture_is_still_a_copy_and_no_other_becomes_one(change):
    for seed in (1, 2, 3):
        shown = CHANGES[change](picture(seed))
        assert distance(picture(seed), shown) < RADIUS < distance(picture(seed + 10), shown)


@pytest.mark.parametrize("colours", [("white", "black"), ("black", "white"), ("navy", "yellow")])
def test_title_cards_are_told_apart_by_their_lettering(colours):
    def card(text):
        image, font = Image.new("RGB", (1280, 720), colours[0]), ImageFont.load_default(90)
        ImageDraw.Draw(image).text((640, 360), text, colours[1], font, "mm")
        return np.array(image.resize(SIZE, Image.Resampling.BOX))

    news = card("The Evening News")
    for change in ("logo and ticker", "windowbox", "noise"):
        assert distance(news, CHANGES[change](news)) < RADIUS
    assert distance(news, card("Sport This Weekend")) > RADIUS


def test_a_squeezed_picture_is_found_to_the_pixel():
    assert nested_boxes(promoted(picture(2)))[-1] == pytest.approx((80, 0, 320, 135), abs=1)


def test_one_dark_side_is_not_a_bar():
    rgb = picture(2).copy()
    rgb[:, :60] = 0
    assert nested_boxes(rgb) == [(0, 0, *SIZE)]


def colour_bars():
    rgb = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    bar = 7 - np.arange(SIZE[0]) * 7 // SIZE[0]
    rgb[:120] = 191 * np.stack([bar >> 1 & 1, bar >> 2, bar & 1], axis=1)
    rgb[120:135, ::2], rgb[135:, 50:110] = (0, 0, 191), 255
    return rgb


BLANK = {
    "black": lambda: np.zeros_like(picture(1)),
    "slate": lambda: np.full_like(picture(1), (20, 60, 200)),
    "noisy slate": lambda: noisy(np.full_like(picture(1), 100)),
    "graded slate": lambda: np.linspace(0, 255, 180, dtype="u1").repeat(960).reshape(180, 320, 3),
    "black with a logo and ticker": lambda: branded(np.zeros_like(picture(1))),
    "colour bars": colour_bars,
}


@pytest.mark.parametrize("kind", BLANK)
def test_a_blank_picture_is_no_evidence(kind):
    assert describe(Picture(BLANK[kind](), 16 / 9))["flat"]


def test_a_dark_picture_with_detail_is_evidence():
    assert not describe(Picture(picture(2) // 12, 16 / 9))["flat"]


def test_any_picture_gives_boxes_inside_it():
    rng = np.random.default_rng(0)
    for _ in range(200):
        rgb = np.zeros_like(picture(1))
        for _ in range(4):
            (left, right), (top, bottom) = np.sort(rng.integers(0, [[321], [181]], (2, 2)))
            rgb[top:bottom, left:right] = rng.integers(0, 256, 3)
        for left, top, right, bottom in nested_boxes(rgb):
            assert 0 <= left < right <= SIZE[0] and 0 <= top < bottom <= SIZE[1]
        assert len(picture_views(Picture(rgb, 16 / 9))) >= 1
