from types import SimpleNamespace

import pytest

from stbfilter.headend.channel import annotate_file
from tests.support import footage
from tests.support.receiver import Receiver

ADVERT, CARD = 11, 12
REPORT_KERNELS = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
"""numba then prints a line with "[cache]" for each kernel that it loads or compiles."""


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """A broadcast of 20 s, with the advert from 6 to 10 s and the card from 12 to 13 s."""
    folder = tmp_path_factory.mktemp("media")
    parts = [(1, 6), (ADVERT, 4), (2, 2), (CARD, 1), (3, 7)]
    rate = {"muxrate": "1000000"}
    plain = footage.video(folder / "plain.ts", parts, sound=True, mux_options=rate)
    annotate_file(plain, folder / "annotated.ts")
    advert = footage.video(folder / "advert.mp4", [(ADVERT, 4)])
    card = footage.still(folder / "card.jpg", CARD, 0.5)
    padding = {"before": 1, "after": 1}
    return SimpleNamespace(
        plain=plain.read_bytes(),
        annotated=(folder / "annotated.ts").read_bytes(),
        folder=folder,
        advert=advert,
        card=card,
        advert_scene=ADVERT,
        filters=[{"clip": advert, **padding}, {"image": card, "record": False}],
    )


@pytest.fixture(scope="session")
def receiver_in(tmp_path_factory, media):
    """Makes receivers that look for the advert and the card, which are described only once."""
    cache = tmp_path_factory.mktemp("cache")

    def make(folder, channels, **settings):
        listed = [
            {"name": name, **(one if isinstance(one, dict) else {"url": one})}
            for name, one in channels.items()
        ]
        receiver = Receiver(folder, **{"channels": listed, "filters": media.filters, **settings})
        receiver.environment = {"CACHE_DIRECTORY": str(cache), **REPORT_KERNELS}
        return receiver

    return make
