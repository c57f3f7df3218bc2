import signal
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from selenium.webdriver.common.keys import Keys

from stbfilter.storage import definitions
from stbfilter.storage.database import connect
from tests.support.pages import add_channel
from tests.support.panel import free_address


def stored_channel(receiver, name):
    with closing(connect(receiver.state_dir)) as db:
        return next(one for one in definitions.stored_channels(db) if one.name == name)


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
