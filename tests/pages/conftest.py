"""The pages, in each browser, against a real daemon behind a proxy with a path prefix."""

import subprocess

import pytest

from stbfilter.storage.events import Event
from tests.support import footage
from tests.support.browser import BROWSERS, DESKTOP, Proxy, launch
from tests.support.pages import CARD, CARD_S, LANES, LIVE, LOGGED, PAST, row_ids, store
from tests.support.panel import ADVERT, OTHER, broadcasting, receiving


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("browser")


@pytest.fixture(scope="package")
def files(folder, program):
    noise = "-v error -f lavfi -i anoisesrc=d=4:c=pink:seed=1,tremolo=f=3:d=0.9"
    subprocess.run([program("ffmpeg"), *noise.split(), folder / "jingle.mp3"], check=True)
    subprocess.run([program("ffmpeg"), *noise.split(), folder / "radio.ts"], check=True)
    master = [(footage.BLACK, 2), (OTHER, 3), (footage.BLACK, 1)]
    return {
        "spot": footage.video(folder / "spot.mp4", [(ADVERT, 4)]),
        "master": footage.video(folder / "master.mp4", master),
        "jingle": folder / "jingle.mp3",
        "radio": folder / "radio.ts",
        "card": footage.still(folder / "card.png", CARD, CARD_S),
        "one": footage.still(folder / "one.png", OTHER),
        "two": footage.still(folder / "two.png", OTHER + 1),
        "black": footage.still(folder / "black.png", footage.BLACK),
        "tape": footage.video(folder / "tape.ts", [(OTHER, 7)], codec="mpeg2video", sound=True),
    }


@pytest.fixture(scope="package")
def receiver(folder, files):
    """One channel airs the advert and a card. Many others had events on a day in 2021."""
    filters = [{"clip": files["spot"], "before": 2, "after": 0}]
    filters += [{"name": name, "image": files["card"], "record": False} for name in LOGGED]
    with broadcasting(folder) as address:
        settings = {"channels": [{"name": LIVE, "url": address}], "filters": filters}
        with receiving(folder, recordings={"max_age": "1 day"}, **settings) as running:
            past = [(lane, "old", PAST + 3600 * hour) for lane in LANES for hour in (0, 3)]
            store(running, *(Event(next(row_ids), *each, each[2] + 5, 1.0) for each in past))
            yield running


@pytest.fixture(scope="package")
def proxy(receiver):
    with Proxy(receiver.url, "/tv/") as running:
        yield running


@pytest.fixture(scope="package", params=BROWSERS)
def browser(request, program, receiver, proxy):
    with launch(request.param, program) as tab:
        tab.resize(DESKTOP)
        tab.load(f"{proxy.url}login#{receiver.credentials.new_login_code()}")
        tab.expect(".connection", "Live")
        assert tab.driver.current_url == proxy.url
        yield tab


@pytest.fixture
def tab(browser, receiver, proxy):
    """Afterwards, what the test made in the panel is deleted."""
    yield browser
    proxy.faults.clear()
    browser.go("system")
    for kind in ("filters", "channels"):
        for item in receiver.read(f"api/{kind}")["items"]:
            if item["origin"] == "panel":
                receiver.call("DELETE", f"api/{kind}/{item['name']}")
    assert browser.run("return errors.splice(0)") == []
