"""Close looks, through `scan`, at coded video."""

import numpy as np
import pytest
from PIL import Image

from stbfilter import api
from stbfilter.demo.footage import write_video
from tests.support import footage
from tests.support.graphics import SIZE, boxed, end_card, lettered, round_logo, shrunk_onto

FPS = 10


def scene(seed, seconds):
    return list(footage.frames([(seed, seconds)], FPS, SIZE))


def advert(**card):
    return scene(2, 3) + [end_card(**card)] * 2 * FPS


def branded(picture):
    ticker = lettered(boxed(picture, 0, 0.84, 1, 0.98, "darkred"), "Rain later", 0.3, 0.91, 0.07)
    return lettered(lettered(ticker, "ONE HD", 0.87, 0.1, 0.07), "LIVE", 0.1, 0.72, 0.06)


CHANGES = {
    "branded": branded,
    "boxed": lambda picture: shrunk_onto(picture, picture * 0, 0.85, 0.075, 0.075),
    "tinted": lambda picture: (255 * (picture / 255) ** [0.6, 0.7, 0.8]).astype(np.uint8),
    "mirrored": lambda picture: picture[:, ::-1].copy(),
}


def aired(folder, name, *items):
    filler = scene(90, 2.4)
    return write_video(folder / name, [p for item in items for p in filler + item] + filler, FPS)


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spots")
    for name, card in {"usual": {}, "offer": {"price": "8.99"}}.items():
        write_video(folder / f"{name}.mp4", advert(**card), FPS)
    return folder


@pytest.mark.parametrize("name", ["air.ts", "air.mp4"])
def test_one_digit_chooses_between_versions_and_an_unknown_version_differs(spots, tmp_path, name):
    offer = [branded(picture) for picture in advert(price="8.99")]
    air = aired(tmp_path, name, advert(), offer, advert(phone="0808 157 0723"))
    found = list(api.scan(air, clips=spots))
    assert [(each.filter, each.differs, each.checked) for each in found] == [
        ("usual", (), True),
        ("offer", (), True),
        ("usual", ("picture",), True),
    ]
    place = found[2].difference
    assert 3 < place.airing_s < 5 and 3 < place.example_s < 5
    assert place.top < 0.9 < place.bottom and 0.5 < place.left < place.right < 0.62


def test_a_change_is_seen_however_large_or_small_and_wherever_it_is(spots, tmp_path):
    cards = {"brand": "MEGAFOOD", "price": "145.50"}, {"terms": "until 31 June"}, {"code": "B7"}
    air = aired(tmp_path, "air.ts", *(advert(**card) for card in cards))
    found = api.scan(air, clips=spots / "usual.mp4")
    assert [each.differs == ("picture",) or not each.whole for each in found] == [True] * len(cards)


def test_what_a_channel_does_to_the_picture_is_no_difference(spots, tmp_path):
    air = aired(tmp_path, "air.ts", *([*map(change, advert())] for change in CHANGES.values()))
    found = list(api.scan(air, clips=spots / "usual.mp4"))
    assert [(each.differs, each.checked) for each in found] == [((), True)] * len(CHANGES)


def test_a_round_logo_does_not_match_other_round_logos(tmp_path):
    ours = round_logo("ACME")
    Image.fromarray(ours).save(tmp_path / "logo.png")
    logos = round_logo("ZED"), ours, round_logo("ACNE"), branded(ours), round_logo("OK", "navy")
    air = aired(tmp_path, "air.ts", *([logo] * FPS for logo in logos))
    found = list(api.scan(air, images=tmp_path / "logo.png"))
    assert [each.start_s for each in found] == pytest.approx([5.8, 12.6], abs=0.2)
