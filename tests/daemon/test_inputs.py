"""One receiver is given the same broadcast in every way that a network may bring it."""

import http.server
import struct
import threading
from types import SimpleNamespace

import pytest

from stbfilter.ts.rtp import build_rtp_header
from tests.support.namespace import add_link, in_namespace
from tests.support.receiver import wait_for
from tests.support.sending import chunks, play, sender

CROWD = [f"239.2.0.{i}" for i in range(24)]


def rtp(payloads):
    return [build_rtp_header(65500 + i, 0, 7) + payload for i, payload in enumerate(payloads)]


def dressed(datagram):
    """With two CSRCs, an extension and padding."""
    extension = struct.pack("!HH", 0xBEDE, 1) + b"G" * 4
    return b"\xb2" + datagram[1:12] + b"G" * 8 + extension + datagram[12:] + b"\0\0\0\4"


def disordered(datagrams):
    shuffled = list(datagrams)
    for at in range(5, len(shuffled) - 3, 7):
        shuffled[at], shuffled[at + 2] = shuffled[at + 2], shuffled[at]
    return [copy for i, one in enumerate(shuffled) for copy in [one] * (1 + (i % 11 == 0))]


FRAMINGS = {
    "rtp": lambda data: rtp(chunks(data)),
    "rtp with extras": lambda data: [dressed(one) for one in rtp(chunks(data))],
    "rtp out of order": lambda data: disordered(rtp(chunks(data))),
    "rtp twice": lambda data: [copy for one in rtp(chunks(data)) for copy in (one, one)],
    "raw twice": lambda data: [copy for one in chunks(data) for copy in (one, one)],
    "three packets": lambda data: chunks(data, 3 * 188),
    "split packets": lambda data: chunks(data, 1472),
    "jumbo": lambda data: chunks(data, 47 * 188),
    "204 bytes": lambda data: chunks(b"".join(p + bytes(16) for p in chunks(data, 188)), 1428),
    "192 bytes": lambda data: chunks(b"".join(bytes(4) + p for p in chunks(data, 188)), 1344),
}
FORMS = {
    "vlc": ("udp://@239.1.0.1:5000", {"host": "239.1.0.1"}),
    "igmp": ("igmp://239.1.0.2:5000", {"host": "239.1.0.2"}),
    "source": ("rtp://127.0.0.7@232.1.0.3:5000", {"host": "232.1.0.3", "source": "127.0.0.7"}),
    "ipv6": ("udp://[ff15::4%tv0]:5000", {"host": "ff15::4", "interface": "tv0"}),
    "unicast": ("udp://@:5001", {"host": "127.0.0.1", "port": 5001}),
}


def serve_in_two_parts(data):
    """The connection is refused a tuner once, and later breaks."""
    answers = iter([None, data[: len(data) // 1880 * 188], data[len(data) // 1880 * 188 :]])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = next(answers, None)
            self.send_response(200 if body else 503)
            self.end_headers()
            self.wfile.write(body or b"")

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


@pytest.fixture(scope="module")
@in_namespace
def run(tmp_path_factory, receiver_in, media):
    add_link("tv0", "192.0.2.1/24", "fd00::1/64")
    whole, opening = chunks(media.annotated), chunks(media.annotated)[:450]
    channels, streams = {}, []
    for number, (name, frame) in enumerate(FRAMINGS.items()):
        channels[name] = f"udp://239.3.0.{number}:5000"
        streams.append((sender(f"239.3.0.{number}"), frame(media.annotated)))
    for name, (url, way) in FORMS.items():
        channels[name] = url
        streams.append((sender(**way), whole))
    streams.append((sender("232.1.0.3", source="127.0.0.8"), opening))
    for number, group in enumerate(CROWD):
        channels[group] = f"udp://{group}:5000"
        streams.append((sender(group), opening[: 400 + number]))
    channels["on tv0"] = {"url": "udp://239.4.0.1:5000", "interface": "tv0"}
    channels["on lo"] = "udp://239.4.0.1:5000"
    streams += [(sender("239.4.0.1", interface="tv0"), whole), (sender("239.4.0.1"), opening)]
    channels["two senders"] = "udp://239.5.0.1:5000"
    streams += [(sender("239.5.0.1"), whole), (sender("239.5.0.1"), opening)]
    port = serve_in_two_parts(media.annotated)
    channels["http"] = f"http://me:secret@127.0.0.1:{port}/me/secret/1?auth=secret"
    with receiver_in(tmp_path_factory.mktemp("inputs"), channels) as receiver:
        play(streams, seconds=4)
        wait_for(lambda: len(receiver.events("http")) == len(receiver.events("vlc")) == 2)
        wait_for(lambda: receiver.metric("received_bytes")["vlc"] == len(media.annotated))
        wait_for(lambda: receiver.metric("received_bytes")[CROWD[-1]] == 423 * 1316)
        shown, received = receiver.channels(), receiver.metric("received_bytes")
        receiver.stop()
        found = {name: [summary(event) for event in receiver.events(name)] for name in channels}
        return SimpleNamespace(found=found, shown=shown, received=received, log=receiver.log)


def summary(event):
    return event.filter, event.score, event.clip_start_s, event.clip_end_s, event.whole


def damage(channel):
    return {kind: count for kind, count in channel["errors"].items() if count}


def test_many_groups_on_one_port_do_not_mix(run):
    assert [run.received[group] for group in CROWD] == [1316 * (400 + i) for i in range(24)]
    assert not any(run.found[group] or damage(run.shown[group]) for group in CROWD)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_address_is_received_and_other_senders_are_not(run, media, name):
    assert [found[0] for found in run.found[name]] == ["advert", "card"]
    assert run.received[name] == len(media.annotated)


def test_each_channel_has_its_own_interface_and_shows_it(run):
    assert (run.shown["on tv0"]["joined_on"], run.found["on tv0"]) == ("tv0", run.found["vlc"])
    assert (run.shown["on lo"]["joined_on"], run.found["on lo"]) == ("lo", [])


@pytest.mark.parametrize("name", FRAMINGS)
def test_framing_is_read_from_the_bytes_and_changes_no_result(run, name):
    assert run.found[name] == run.found["vlc"]
    assert "continuity_errors" not in damage(run.shown[name])


def test_repeats_are_counted(run, media):
    assert run.shown["rtp twice"]["errors"]["rtp_duplicates"] == len(chunks(media.annotated))
    repeats = run.shown["raw twice"]["errors"]["duplicate_datagrams"]
    assert repeats == sum(
        one[1::188] != b"\x1f" * (len(one) // 188) for one in chunks(media.annotated)
    )
    assert "duplicate_datagrams" not in damage(run.shown["vlc"])


def test_one_of_two_senders_is_followed_with_an_alarm(run):
    assert run.found["two senders"] == run.found["vlc"]
    assert damage(run.shown["two senders"])["other_senders_datagrams"] == 450
    assert "two senders reach udp://239.5.0.1:5000" in run.log


def test_an_http_stream_is_followed_through_breaks(run):
    assert run.found["http"] == run.found["vlc"]
    assert run.shown["http"]["errors"]["broken_connections"] >= 2


def test_credentials_reach_neither_the_log_nor_the_api(run):
    assert "secret" not in f"{run.log} {run.shown}"
