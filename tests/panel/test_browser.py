"""The pages, in each browser, against one real daemon behind a proxy with a path prefix."""

import asyncio
import base64
import csv
import io
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver.common.keys import Keys

from stbfilter.engine.airing import Difference
from stbfilter.storage import definitions
from stbfilter.storage.database import connect, transaction
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import Recording
from stbfilter.storage.repeats import Findings, RepeatAiring, get_repeat
from tests.support import footage
from tests.support.browser import BROWSERS, DESKTOP, PHONE, Proxy, launch
from tests.support.panel import ADVERT, OTHER, broadcasting, free_address, receiving
from tests.support.receiver import wait_for

LIVE = "News <img src=x>"
LONG = "Spring sale of garden furniture, national, thirty seconds, version "
LANES = [f"Lane {number:02}" for number in range(14)]
PAST = datetime(2021, 3, 4, 12).timestamp()
PAST_DAY = "from=2021-03-04&to=2021-03-04"
VIDEO = "document.querySelector('video')"
LOGGED = [f"logged {number}" for number in range(9)]
CARD, CARD_S = 3, 0.2
"""The scene that follows the advert, and the moment of it that is an example."""

_ids = count(1_000_000)  # far from those that the daemon gives


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("browser")


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
def receiver(folder, files):
    """One channel airs the advert and a card. Many others had events on a day in 2021."""
    filters = [{"clip": files["spot"], "before": 2, "after": 0}]
    filters += [{"name": name, "image": files["card"], "record": False} for name in LOGGED]
    with broadcasting(folder) as address:
        settings = {"channels": [{"name": LIVE, "url": address}], "filters": filters}
        with receiving(folder, recordings={"max_age": "1 day"}, **settings) as running:
            past = [(lane, "old", PAST + 3600 * hour) for lane in LANES for hour in (0, 3)]
            store(running, *(Event(next(_ids), *each, each[2] + 5, 1.0) for each in past))
            yield running


@pytest.fixture(scope="module")
def proxy(receiver):
    with Proxy(receiver.url, "/tv/") as running:
        yield running


@pytest.fixture(scope="module", params=BROWSERS)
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


def store(receiver, *rows):
    with closing(connect(receiver.state_dir)) as db, transaction(db):
        for row in rows:
            row.save(db)


def add_tape(receiver, files, channel, start, **fields):
    """A recording of 7 s of the scene OTHER."""
    key = next(_ids)
    path = shutil.copy(files["tape"], files["tape"].with_name(f"{key}.ts"))
    row = Recording(key, channel, str(path), start, start + 7, path.stat().st_size, **fields)
    store(receiver, row)
    return key


def add_channel(receiver, name, **settings):
    body = {"name": name, "url": free_address(), "enabled": False, **settings}
    return receiver.call("POST", "api/channels", json=body)


def stored_channel(receiver, name):
    with closing(connect(receiver.state_dir)) as db:
        return next(one for one in definitions.stored_channels(db) if one.name == name)


def exported(tab, receiver):
    path = tab.find("a", "Export CSV").get_dom_attribute("href")
    return list(csv.DictReader(io.StringIO(receiver.get(path).content.decode("utf-8-sig"))))


def pictures(tab, selector):
    """What the loaded images show, as the browser has them."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((image) => image.complete && image.naturalWidth).map((image) => {
            const size = {width: image.naturalWidth, height: image.naturalHeight};
            const canvas = Object.assign(document.createElement("canvas"), size);
            canvas.getContext("2d").drawImage(image, 0, 0);
            return canvas.toDataURL("image/jpeg").split(",")[1];
        })"""
    return [base64.b64decode(data) for data in tab.run(script, selector)]


def distance(jpeg, seed, time_s):
    picture = np.asarray(Image.open(io.BytesIO(jpeg)).resize(footage.SIZE), int)
    return np.abs(picture - footage.picture(seed, time_s)).mean()


def shows(jpeg, seed, time_s=0):
    return distance(jpeg, seed, time_s) < 6


def is_best_card(jpeg):
    """S-frames are 0.2 s apart, so the best is within 0.1 s of the example."""
    time_s = min(np.arange(0, 1.2, 0.04), key=lambda time_s: distance(jpeg, CARD, time_s))
    return shows(jpeg, CARD, time_s) and abs(time_s - CARD_S) < 0.15


def answering(*statuses):
    """A fault that gives these statuses in turn, and then lets requests pass."""
    left = iter(statuses)

    async def fault():
        return next(left, None)

    return fault


def close(tab):
    tab.click("Close")
    tab.count("dialog", 0)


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


def test_a_hung_receiver_shows_as_offline_and_leaves_a_gap(tab, receiver):
    tab.go("channels")
    tab.expect("article", "Watching|Analysing")
    receiver.process.send_signal(signal.SIGSTOP)
    try:
        stopped_s = time.monotonic()
        tab.expect(".connection", "Offline")
        assert time.monotonic() - stopped_s < 15
        tab.expect("article", "Last seen: (Watching|Analysing)")
        tab.expect(".alarms", "has not answered since")
    finally:
        receiver.process.send_signal(signal.SIGCONT)
    tab.expect(".connection", "Live")
    assert "Last seen" not in tab.text("main")


@contextmanager
def refusing_server():
    """Answers with the status that the path names."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(int(self.path[1:]))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_each_failure_of_a_channel_has_its_remedy_its_mark_and_its_listed_gap(tab, receiver):
    with refusing_server() as url:
        for status in (401, 404, 503):
            add_channel(receiver, f"web{status}", url=f"{url}/{status}", enabled=True)
        tab.go("channels?search=web")
        tab.wait(lambda: len(set(tab.texts(".trouble small"))) == 3)
        assert "until it works" not in tab.text("main")
        tab.count(".strip > .gap:nth-child(48)", 3)
        assert not tab.texts(".strip > .gap:nth-child(20)")

        tab.click("Details of web404")
        tab.expect("dialog", r"gaps? in the last 24 hours.*, for [\d.]+ s: no signal")
        receiver.call("PATCH", "api/channels/web404", json={"enabled": False})
        tab.expect("dialog .facts", "Disabled")


def test_editing_a_channel_keeps_its_secrets_and_what_was_changed_elsewhere(tab, receiver):
    tab.go("channels")
    tab.click("Add channel")
    tab.type("Name", "iptv")
    tab.type("Address", "nonsense")
    tab.click("Watch this channel", "input")
    tab.click("Add")
    tab.expect("dialog .notice", "^Address: not a stream address")
    tab.type("Address", "http://me:hush@127.0.0.1:9/hush/a.ts?key=hush")
    tab.click("Advanced")
    tab.type("HTTP headers", "Cookie: hush")
    tab.type("Language", "deu")
    tab.type("Frozen alarm", "0")
    tab.click("Add")

    tab.click("Details of iptv")
    tab.click("Edit")
    shown = tab.value("Address")
    assert "hush" not in shown + tab.value("HTTP headers")
    tab.type("Address", shown.replace(":9", ":7"))
    receiver.call("PATCH", "api/channels/iptv", json={"program": 3})
    tab.wait(lambda: tab.value("Programme number") == "3")
    tab.type("HTTP headers", "Cookie: …\nUser-Agent: Box/1")
    tab.type("Black alarm", "5")
    tab.click("Save")
    tab.count("dialog", 0)

    saved = stored_channel(receiver, "iptv")
    assert saved.url == "http://me:hush@127.0.0.1:7/hush/a.ts?key=hush"
    assert saved.headers == {"Cookie": "hush", "User-Agent": "Box/1"}
    assert (saved.program, saved.language, saved.enabled) == (3, "deu", False)
    assert dict(saved.alarms) == {"black_s": 5, "frozen_s": 0, "silent_s": 120}


def test_an_import_searches_on_enter_and_names_what_it_leaves_out(tab, receiver, tmp_path):
    good = [f"#EXTINF:0,{name}\n{free_address()}\n" for name in ("One", "Two")]
    bad = [f"#EXTINF:0,Odd {number}\nodd://127.0.0.1/{number}\n" for number in range(310)]
    (tmp_path / "list.m3u").write_text("".join(good + bad))
    tab.go("channels")
    tab.upload("Import M3U", tmp_path / "list.m3u")
    tab.click("310 left out")
    tab.expect("dialog details", "Odd 0 Line 6.*Odd 299 .*And 10 more")
    tab.click("Two", "input")
    tab.type("Search", "one", Keys.ENTER)
    tab.wait(lambda: [text.strip() for text in tab.texts("dialog .tick")] == ["One"])
    assert receiver.read("api/channels")["total"] == 1

    tab.click("Add ticked channels")
    tab.find("button", "Details of Two")
    assert receiver.read("api/channels", search="One")["total"] == 0


def test_deleting_a_channel_warns_of_its_filters_and_leaves_no_empty_page(tab, receiver, files):
    channels = [{"name": f"c{n}", "url": free_address(), "enabled": False} for n in range(24)]
    receiver.call("POST", "api/imports", json={"channels": channels})
    receiver.add_filter("needy", files["one"], channels=["C 23"])
    tab.go("channels?offset=24")
    tab.click("Details of c23")
    tab.click("Delete")
    tab.expect("dialog", "1 filter will lose this channel: needy")
    tab.click("Delete")
    tab.count("article", 24)

    tab.go("filters?search=needy")
    tab.expect("article", "Channel missing.*It watches nothing. There is no channel called c23")


def test_a_filters_dialog_follows_and_saves_only_what_changed(tab, receiver, files, proxy):
    receiver.add_filter("edited", files["one"])
    tab.go("filters?search=edited")
    tab.click("Settings of edited")
    tab.type("Seconds before", "9")
    receiver.call("PATCH", "api/filters/edited", json={"sensitivity": "loose", "before_s": 1})
    tab.wait(lambda: tab.value("Sensitivity") == "loose")
    assert tab.value("Seconds before") == "9"

    tab.click("Advanced")
    tab.type("Radius", "-1")
    tab.click("Advanced")
    tab.click("Save")
    tab.expect("dialog .notice", "^Radius: ")
    tab.type("Radius", "0")  # it has been unfolded; only the daemon refuses this one
    tab.click("Try it")
    tab.expect("dialog .notice", "Radius: Input should be greater than 0")
    tab.type("Radius")

    proxy.faults["GET api/filters/edited"] = answering(*[502] * 99)
    receiver.call("PATCH", "api/filters/edited", json={"after_s": 60})
    tab.expect("dialog .alarms", "502")
    tab.type("Channels", LIVE.lower())
    tab.click("Save")
    tab.count("dialog", 0)
    saved = receiver.read("api/filters/edited")
    assert (saved["sensitivity"], saved["before_s"], saved["after_s"]) == ("loose", 9, 60)
    assert saved["channels"] == [LIVE]


def test_a_trial_uses_the_channels_on_screen_and_owns_up_to_failure(tab, receiver, files, proxy):
    name = f"tape{next(_ids)}"
    for channel in (name, f"other {name}"):
        add_channel(receiver, channel)
        add_tape(receiver, files, channel, time.time() - 60)
    tab.go("filters")
    tab.upload("Upload", files["one"])
    tab.type("Channels", name, Keys.ENTER)
    tab.click("Try it")
    tab.expect("dialog", "Found 1 airing in 1 recording of these channels")

    proxy.faults["POST .*/trial"] = answering(503, 503)
    tab.click("Try it")
    tab.expect("dialog .notice", "Nothing was searched")
    assert "Found" not in tab.text("dialog")


def test_a_name_shows_its_new_example_and_an_example_can_be_replaced(tab, receiver, files):
    def showing(selector, seed):
        tab.wait(lambda: any(shows(picture, seed) for picture in pictures(tab, selector)[:1]))

    receiver.add_filter("reused", files["one"])
    tab.go("filters?search=reused")
    showing("article img", OTHER)
    receiver.call("DELETE", "api/filters/reused")
    receiver.add_filter("reused", files["two"], after_s=7, radius=5)
    showing("article img", OTHER + 1)

    tab.click("Settings of reused")
    tab.upload("Replace the example", files["one"])
    tab.click("Replace")
    showing("dialog img", OTHER)
    tab.upload("Replace the example", files["jingle"])
    tab.click("Replace")
    tab.field("In point")
    saved = receiver.read("api/filters/reused")
    assert (saved["kind"], saved["after_s"], saved["radius"]) == ("sound", 7, None)
    assert [file.suffix for file in (receiver.state_dir / "examples").iterdir()] == [".sound"]

    tab.find("dialog img.loaded")
    tab.click("Play")
    tab.wait(f"{VIDEO}?.currentTime > 0.2")


def test_a_master_shows_what_was_kept_and_takes_its_own_points(tab, receiver, files):
    tab.go("filters?search=master")
    tab.upload("Upload", files["master"])
    tab.expect("dialog", "Kept: 2 s to 5 s of the file")
    tab.wait(lambda: any(shows(picture, OTHER, 1.5) for picture in pictures(tab, "dialog img")))
    tab.type("In point", "2.5")
    tab.click("Count it even where another filter fits better", "input")
    tab.click("Save")
    tab.click("Settings of master")
    tab.expect("dialog", "Kept: 2.5 s to 5 s")
    assert receiver.read("api/filters/master")["independent"]


def test_taking_from_a_channel_says_what_is_held_and_plays_it(tab):
    tab.go("filters")
    tab.click("From a channel")
    tab.type("Channel", LIVE)
    tab.pick("What to take", "clip")
    tab.type("Length in seconds", "999")
    tab.pick("What to take", "image")
    tab.click("Take it")
    tab.expect("dialog", "The picture\n|is blank")
    close(tab)

    tab.click("From a channel")
    tab.type("Channel", LIVE)
    tab.pick("What to take", "clip")
    tab.type("Length in seconds", "120")
    tab.click("Take it")
    tab.expect("dialog", r"Only [\d.]+ s of the 2 min were taken")
    tab.click("Play")
    tab.wait(f"{VIDEO}?.currentTime > 0.2 && {VIDEO}.videoWidth > 0")


def test_radio_is_matched_by_sound_played_and_taken_from(tab, receiver, files, program):
    address, name = free_address(), f"radio{next(_ids)}"
    add_channel(receiver, name, url=address, enabled=True)
    options = f"-v error -re -stream_loop -1 -i {files['radio']} -t 120 -c copy -f mpegts"
    command = [program("ffmpeg"), "-nostdin", *options.split(), f"{address}?pkt_size=1316"]
    with subprocess.Popen(command) as station:
        try:
            receiver.add_filter("jingle", files["jingle"], before_s=1, after_s=0)
            tab.go(f"events?channel={name}")
            tab.find(".aired img.loaded")
            tab.click(f"Play jingle on {name}")
            tab.wait(f"{VIDEO}?.played.length && {VIDEO}.played.end(0) > 1")
            assert tab.run(f"return {VIDEO}.videoWidth") == 0
            tape = add_tape(receiver, {"tape": files["radio"]}, name, time.time() - 60)
            trial = receiver.call("POST", f"api/recordings/{tape}/trial", json={"filter": "jingle"})
            assert len(trial["matches"]) == 1

            tab.go(f"channels?search={name}")
            tab.expect("article", "(Watching|Analysing).*Radio")
            tab.find("article img.loaded")
            tab.click(f"Details of {name}")
            tab.click("Make a filter")
            assert tab.value("What to take") == "clip"
            tab.click("Take it")
            tab.expect("dialog", r"The sound, [\d.]+ s")
        finally:
            station.terminate()


def test_save_all_reports_an_escape_and_a_bad_file(tab, receiver, files, proxy):
    posts = count()

    async def hold_the_second():
        await asyncio.sleep(60 * (next(posts) == 1))

    proxy.faults["POST api/examples"] = hold_the_second
    tab.go("filters")
    tab.upload("Upload", files["one"], files["black"], files["two"])
    tab.click("Save all")
    tab.count(".upload", 2)
    tab.press(Keys.ESCAPE)
    tab.expect("dialog", "Stopped. Made 1 filter. Not saved: the 2 files in the list")

    proxy.faults.clear()
    tab.click("Save all")
    tab.expect("dialog", "is blank.*Made 2 filters")
    close(tab)
    tab.click("two is on", "input")
    wait_for(lambda: not receiver.read("api/filters/two")["enabled"])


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
    channel, start = f"tape{next(_ids)}", time.time() - 100
    first, second = (add_tape(receiver, files, channel, start + at_s) for at_s in (0, 7))
    place = {"recording_id": first, "recording_offset_s": 6.5}
    store(
        receiver,
        *(
            Event(next(_ids), channel, f"e{n}", start + 6, start + 12, 1, **place)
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
    channel = f"tape{next(_ids)}"
    add_channel(receiver, channel)
    key = add_tape(receiver, files, channel, time.time() - 3 * 86400, pinned=True)
    tab.go(f"recordings?channel={channel}")
    tab.click("Pin: keep past any limit")
    tab.expect("dialog", "will be deleted within seconds")
    tab.click("Keep it")
    assert receiver.read(f"api/recordings/{key}")["pinned"]


def test_an_airing_that_differs_is_shown_counted_and_readable_on_a_phone(tab, receiver, files):
    channel, start = f"tape{next(_ids)}", time.time() - 30
    aired = {"whole": True, "recording_offset_s": 1.0, "best_s": 0.0}
    aired["recording_id"] = add_tape(receiver, files, channel, start - 1)
    wrong = {"differs": ("picture",), "difference": Difference(2, 3, 0.5, 0.25, 0.75, 0.5)}
    store(
        receiver,
        Event(next(_ids), channel, "spot", start, start + 4, 1, checked=True, **wrong, **aired),
        Event(next(_ids), channel, f"{LONG}A", start, start + 4, 1, checked=False, **aired),
        Event(next(_ids), channel, f"{LONG}B", start, start + 4, 1, resembles=("spot",), **aired),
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


def add_repeat(receiver, channels, preview=None):
    """It airs once an hour, on each of the channels in turn."""
    key = next(_ids)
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


def test_a_repeat_is_played_and_named_and_another_hidden(tab, receiver, files):
    add_repeat(receiver, [LANES[1], LANES[1]])
    add_repeat(receiver, [*LANES[:5], LANES[1]], files["spot"])
    tab.go(f"discover?channel={LANES[1]}")  # the receiver finds repeats of its own elsewhere
    twice = rf"airings\s+{LANES[1]} \(2\)"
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


def test_a_programme_is_set_up_in_the_form_and_its_recording_is_stopped(tab, receiver, files):
    receiver.add_filter("quiz", files["master"])
    tab.go("filters?search=quiz")
    tab.click("Settings of quiz")
    tab.click("Record a programme")
    tab.type("Until the filter", "loged 1")
    tab.type("Least coverage", "80")
    tab.type("Cooldown", "20")
    tab.type("Tags", "Games, Evening")
    tab.click("Save")
    tab.expect("dialog .notice", "did you mean 'logged 1'")
    receiver.add_filter("credits", files["one"])
    tab.type("Until the filter", "credits")
    tab.click("Save")
    tab.count("dialog", 0)
    saved = receiver.read("api/filters/quiz")
    keys = "until", "after_s", "min_coverage", "cooldown_s", "tags"
    assert [saved[key] for key in keys] == ["credits", 7200, 0.8, 72000, ["Games", "Evening"]]

    def running():
        return [r for r in receiver.read("api/recordings")["items"] if r["open"]]

    name = f"film{next(_ids)}"  # a cooldown outlasts its filter
    receiver.add_filter(name, files["spot"], after_s=3600, cooldown_s=3600)
    film = wait_for(lambda: [each for each in running() if name in each["file"]])[0]
    tab.go("recordings")
    tab.click("Stop")
    tab.click("Stop", "dialog button")
    wait_for(lambda: not receiver.read(f"api/recordings/{film['id']}")["open"])
