import csv
import io
import re
import shutil
import threading
import time
from contextlib import closing
from urllib.parse import quote

import numpy as np
import pytest
from selenium.webdriver.common.keys import Keys

from stbfilter.engine.airing import Difference
from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from stbfilter.storage.repeats import Findings, RepeatAiring, get_repeat
from tests.support import footage
from tests.support.browser import BROWSERS, DESKTOP, PHONE
from tests.support.pages import (
    CARD,
    CARD_S,
    LANES,
    LIVE,
    LOGGED,
    LONG,
    PAST,
    PAST_DAY,
    VIDEO,
    add_channel,
    add_tape,
    answering,
    close,
    distance,
    pictures,
    row_ids,
    shows,
    store,
)
from tests.support.panel import ADVERT, OTHER
from tests.support.receiver import wait_for


def exported(tab, receiver):
    path = tab.find("a", "Export CSV").get_dom_attribute("href")
    return list(csv.DictReader(io.StringIO(receiver.get(path).content.decode("utf-8-sig"))))


def is_best_card(jpeg):
    """S-frames are 0.2 s apart, so the best is within 0.1 s of the example."""
    time_s = min(np.arange(0, 1.2, 0.04), key=lambda time_s: distance(jpeg, CARD, time_s))
    return shows(jpeg, CARD, time_s) and abs(time_s - CARD_S) < 0.15


def add_repeat(receiver, channels, preview=None):
    """It airs once an hour, on each of the channels in turn."""
    key = next(row_ids)
    airings = [
        (RepeatAiring(key, channel, PAST + 3600 * hour, PAST + 3600 * hour + 4), True)
        for hour, channel in enumerate(channels)
    ]
    store(receiver, Findings("", [(key, 4.0, b"")], {}, airings, [], {}, 1e9))
    if preview:
        with closing(connect(receiver.state_dir)) as db:
            target = get_repeat(db, key).preview_in(receiver.state_dir / "cache")
        target.parent.mkdir(exist_ok=True)
        shutil.copy(preview, target)


def test_an_airing_appears_plays_and_is_reported_while_the_page_stays_open(tab, receiver):
    tab.go("channels")
    tab.expect("article", f"(Watching|Analysing).*{re.escape(LIVE)}")
    tab.find("article img.loaded")

    def whole():
        return int(tab.expect(".tile", r"Whole airings\s+(\d+)")[1])

    # The page's own timer is stopped, so only the live stream can bring the change.
    tab.run("window.keptInterval = setInterval; window.setInterval = () => 0")
    tab.go("reports?filter=SPOT&first_day=2021-03-04&last_day=2021-03-04")
    tab.expect("main", "Nothing to report")
    tab.go(f"reports?filter=spot&channel={quote(LIVE)}")
    tab.run("window.setInterval = keptInterval")
    before = whole()
    tab.wait(lambda: whole() > before)
    tab.wait(lambda: sum(int(row["whole"]) for row in exported(tab, receiver)) == whole())
    assert {row["channel"] for row in exported(tab, receiver)} == {LIVE}

    tab.go(f"events?filter=spot&channel={quote(LIVE)}")
    tab.click("", "article:has(.badge.good) .cover")
    tab.wait(f"{VIDEO}?.currentTime > 1.2 && {VIDEO}.videoWidth == {footage.SIZE[0]}")
    tab.wait(f"{VIDEO}.webkitAudioDecodedByteCount > 0 || {VIDEO}.mozHasAudio")
    close(tab)
    tab.go("system")
    tab.expect("main", "1 channel and 10 filters")


def test_nine_logged_events_at_once_each_show_their_best_picture(tab, receiver):
    def ended():
        latest = {
            e["filter"]: e
            for e in receiver.read("api/events", filter=LOGGED)["items"][:18]
            if not e["open"]
        }
        return len(latest) == len(LOGGED) and latest

    for name, event in wait_for(ended).items():
        assert event["recording"] is None
        data = receiver.get(f"api/events/{event['id']}/picture").content
        assert is_best_card(data), name
    tab.go("events?filter=logged 8")
    tab.wait(lambda: any(map(is_best_card, pictures(tab, ".aired img")[:3])))


def test_the_timeline_the_list_the_export_and_the_controls_agree(tab, receiver):
    tab.go(f"events?{PAST_DAY}")
    tab.count("article", 28)
    tab.expect(".timeline", "2021")
    tab.click("Show every channel")
    tab.count(".lane", 1 + len(LANES))

    tab.find(".mark[tabindex='0']").send_keys(Keys.DOWN)
    tab.press(Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    tab.count("article", 1)
    assert tab.value("Channel") == LANES[1]
    assert [(row["channel"], row["time"]) for row in exported(tab, receiver)] == [
        (LANES[1], "15:00:00")
    ]

    tab.pick("From", "2021-03-03")
    tab.count("article", 2)
    assert len(exported(tab, receiver)) == 2
    assert "Only" not in tab.text("main")

    tab.type("Channel", "lane 1")
    tab.expect("main .notice", "^Channel: there has never been .* did you mean 'Lane 10'")
    assert not tab.texts("article") and "Export" not in tab.text("main")
    tab.wait("document.querySelectorAll('datalist option').length == 4")


def test_playing_outlasts_a_failure_and_goes_on_into_the_next_file(tab, receiver, files, proxy):
    channel, start = f"tape{next(row_ids)}", time.time() - 100
    first, second = (add_tape(receiver, files, channel, start + at_s) for at_s in (0, 7))
    place = {"recording_id": first, "recording_offset_s": 6.5}
    store(
        receiver,
        *(
            Event(next(row_ids), channel, f"e{n}", start + 6, start + 12, 1, **place)
            for n in range(40)
        ),
    )
    asked = threading.Event()

    async def note():
        asked.set()

    proxy.faults = {f"{first}/playback/1": answering(502), f"{second}/playback/0": note}
    tab.go(f"events?channel={channel}")
    tab.click("", "article .cover")
    tab.count(".jumps button", 40)
    tab.wait(asked.is_set)
    tab.wait(f"{VIDEO}.currentTime > 0.2 && {VIDEO}.currentTime < 5 && !{VIDEO}.paused")
    tab.find(f"dialog a[href='api/recordings/{second}/download']")


def test_unpinning_warns_when_a_limit_would_delete(tab, receiver, files):
    channel = f"tape{next(row_ids)}"
    add_channel(receiver, channel)
    key = add_tape(receiver, files, channel, time.time() - 3 * 86400, pinned=True)
    tab.go(f"recordings?channel={channel}")
    tab.click("Pin: keep past any limit")
    tab.expect("dialog", "will be deleted within seconds")
    tab.click("Keep it")
    assert receiver.read(f"api/recordings/{key}")["pinned"]


def test_an_airing_that_differs_is_shown_counted_and_readable_on_a_phone(tab, receiver, files):
    channel, start = f"tape{next(row_ids)}", time.time() - 30
    aired = {"whole": True, "recording_offset_s": 1.0, "best_s": 0.0}
    aired["recording_id"] = add_tape(receiver, files, channel, start - 1)
    wrong = {"differs": ("picture",), "difference": Difference(2, 3, 0.5, 0.25, 0.75, 0.5)}
    store(
        receiver,
        Event(next(row_ids), channel, "spot", start, start + 4, 1, checked=True, **wrong, **aired),
        Event(next(row_ids), channel, f"{LONG}A", start, start + 4, 1, checked=False, **aired),
        Event(
            next(row_ids), channel, f"{LONG}B", start, start + 4, 1, resembles=("spot",), **aired
        ),
    )
    tab.go(f"events?channel={channel}")
    tab.expect("main", "Resembles spot.*Not checked")
    tab.wait(lambda: sum(shows(one, OTHER, 1) for one in pictures(tab, ".aired img")) == 3)
    tab.click("Differs in picture")
    tab.wait(
        lambda: (
            list(map(shows, pictures(tab, ".marked img"), (ADVERT, OTHER), (3, 3), strict=False))
            == [1, 1]
        )
    )
    image, mark = tab.find(".marked img").rect, tab.find(".marked i").rect
    assert (mark["x"] - image["x"]) / image["width"] == pytest.approx(0.5, abs=0.01)
    assert mark["height"] / image["height"] == pytest.approx(0.25, abs=0.01)

    tab.resize(PHONE)
    try:
        for page, cells in (("reports", "td"), ("events", "article h2")):
            tab.go(f"{page}?channel={channel}")
            tab.expect("main", f"{LONG}B" if page == "events" else r"that differ\s+1\s.*version B")
            assert tab.run(
                "return [...document.querySelectorAll(arguments[0])].every((e) =>"
                " e.getBoundingClientRect().right <= 390 && e.scrollWidth <= e.clientWidth)",
                cells,
            )
    finally:
        tab.resize(DESKTOP)


def test_a_new_password_lifts_a_lock_out(tab, receiver):
    tab.click("Log out")
    tab.field("Password")
    for _ in range(5):
        receiver.post("session", json={"password": "wrong"})
    tab.type("Password", "wrong", Keys.ENTER)
    tab.expect("main", "Too many attempts")

    receiver.credentials.set_password("a new password")
    tab.type("Password", "a new password", Keys.ENTER)
    tab.expect(".connection", "Live")
    assert [cookie["path"] for cookie in tab.driver.get_cookies()] == ["/tv"]


def test_a_repeat_is_played_and_named_and_another_hidden(tab, receiver, files, request):
    # A repeat that was named in another browser is listed again once its filter is gone.
    lanes = LANES[5 * BROWSERS.index(request.node.callspec.params["browser"]) :]
    add_repeat(receiver, [lanes[1], lanes[1]])
    add_repeat(receiver, [*lanes[:5], lanes[1]], files["spot"])
    tab.go(f"discover?channel={lanes[1]}")  # the receiver finds repeats of its own elsewhere
    twice = rf"airings\s+{lanes[1]} \(2\)"
    tab.expect("main", f"6 {twice}.*and 2 more.*2 {twice}")
    assert shows(tab.wait(lambda: pictures(tab, ".card img"))[0], ADVERT, 2.8)

    tab.click("Name it")
    tab.wait(f"{VIDEO}.currentTime > 0")
    tab.type("Name", "Acme", Keys.ENTER)
    tab.count(".card", 1)
    assert receiver.read("api/filters/Acme")["kind"] == "clip"

    tab.expect(".card", "No preview until it airs again")
    tab.click("Hide")
    tab.click("Hide", "dialog button")
    tab.expect("main", "No repeat on this channel")
