"""A channel that is not watched says why, and the time is accounted for."""

import http.server
import json
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from stbfilter.storage.coverage import unwatched
from tests.support.broadcast import Broadcast
from tests.support.namespace import add_link, in_namespace
from tests.support.receiver import wait_for
from tests.support.sending import chunks, sender

SETTLED = {
    "healthy": "watching",
    "second programme": "watching",
    "missing programme": "no video",
    "interrupted": "no signal",
    "silent": "no signal",
    "late interface": "no signal",
    "noise": "no signal",
    "scrambled": "scrambled",
    "off the air": "no video",
    "radio": "watching",
    "plain": "overloaded",
    "off": "disabled",
}


class Network:
    """Sends a picture of each stream five times a second."""

    def __init__(self):
        first, second = Broadcast(1), Broadcast(2, pid=0x200)
        first.pat = second.pat = first.pat | second.pat
        second._packetizers = first._packetizers
        scrambled, absent, radio = (
            Broadcast(annotated=False),
            Broadcast(annotated=False),
            Broadcast(),
        )
        scrambled.is_scrambled, absent.has_video, radio.is_radio = True, False, True
        plain = Broadcast(annotated=False)
        self.streams = {
            1: [first, second],
            2: [Broadcast()],
            6: [scrambled],
            7: [absent],
            10: [radio],
            8: [plain],
        }
        self.senders = {number: sender(f"239.1.1.{number}") for number in (*self.streams, 5)}

    def send_until(self, condition):
        def step():
            self.senders[5].send(b"not video" * 100)
            for number, broadcasts in self.streams.items():
                for broadcast in broadcasts:
                    self.senders[number].send(*broadcast.pictures((1, 0.2)))
            return condition()

        wait_for(step, period_s=0.2)


def listen_for_notices(notices):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"webhooks": [{"url": f"http://127.0.0.1:{server.server_port}/"}]}


@pytest.fixture(scope="module")
@in_namespace
def run(tmp_path_factory, receiver_in):
    channels = {
        "healthy": {"url": "udp://239.1.1.1:5000", "program": 1},
        "second programme": {"url": "rtp://@239.1.1.1:5000", "program": 2},
        "missing programme": {"url": "udp://239.1.1.1:5000", "program": 9},
        "interrupted": "udp://239.1.1.2:5000",
        "silent": "udp://239.1.1.3:5000",
        "late interface": {"url": "udp://239.1.1.4:5000", "interface": "tv0"},
        "noise": "udp://239.1.1.5:5000",
        "scrambled": "udp://239.1.1.6:5000",
        "off the air": "udp://239.1.1.7:5000",
        "radio": "udp://239.1.1.10:5000",
        "plain": "udp://239.1.1.8:5000",
        "off": {"url": "udp://239.1.1.9:5000", "enabled": False},
    }
    seen, network = SimpleNamespace(notices=[]), Network()
    settings = {"analysis_cores": 0, "notifications": listen_for_notices(seen.notices)}
    with receiver_in(tmp_path_factory.mktemp("states"), channels, **settings) as receiver:
        seen.sockets = Path("/proc/net/udp").read_text().count("010101EF:1388")
        network.send_until(lambda: receiver.states()["interrupted"] == "watching")
        paused, seen.cut_at = network.streams.pop(2), time.time()
        network.send_until(lambda: receiver.states() == SETTLED)
        seen.down = receiver.channels()
        add_link("tv0", "192.0.2.1/24")
        network.senders[4] = sender("239.1.1.4", interface="tv0")
        network.streams |= {2: paused, 4: [Broadcast()]}
        back = SETTLED | {"interrupted": "watching", "late interface": "watching"}
        network.send_until(lambda: receiver.states() == back)
        network.send_until(lambda: receiver.channels()["silent"]["errors"]["rejoins"])
        seen.up = receiver.channels()
        seen.gaps = receiver.query(unwatched, ["interrupted"], seen.cut_at - 0.1, time.time())
        receiver.stop()
        return seen


def test_no_signal_comes_with_its_likely_causes(run):
    silent = run.down["silent"]
    assert silent["cause"] == "the group is joined on lo, but nothing arrives"
    assert all(word in silent["remedy"] for word in ("interface", "firewall", "rp_filter"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("late interface", "no interface 'tv0'"),
        ("noise", "not an MPEG transport stream"),
        ("missing programme", "one of 1, 2"),
        ("scrambled", "descrambler"),
        ("off the air", "off the air"),
        ("plain", "analysis_cores is 0"),
    ],
)
def test_each_fault_has_its_own_cause_and_remedy(run, name, words):
    assert words in f"{run.down[name]['cause']} {run.down[name]['remedy']}"


def test_a_silent_group_is_joined_again_and_a_healthy_one_never(run):
    assert run.up["silent"]["errors"]["rejoins"] >= 1
    assert run.up["healthy"]["errors"]["rejoins"] == 0


def test_the_programmes_of_a_multiplex_share_one_socket(run):
    assert run.sockets == 1


def test_an_outage_is_stored_from_its_start_with_its_cause(run):
    outage = next(gap for gap in run.gaps["interrupted"] if gap.cause == "no signal")
    assert outage.start < run.cut_at + 1 < outage.end


def test_radio_is_watched_and_known_as_radio(run):
    assert [name for name, channel in run.up.items() if channel["radio"]] == ["radio"]


def test_loss_and_return_are_notified(run):
    told = [notice["type"] for notice in run.notices if notice["channel"] == "interrupted"]
    assert told == ["channel_lost", "channel_back"]


@in_namespace
def test_drops_on_this_machine_are_counted_apart_from_loss_upstream(tmp_path, receiver_in, media):
    channels = {"local": "udp://239.1.1.1:5000", "upstream": "udp://239.1.1.2:5000"}
    with receiver_in(tmp_path, channels) as receiver:
        local, upstream = sender("239.1.1.1"), sender("239.1.1.2")
        receiver.process.send_signal(signal.SIGSTOP)
        flood = chunks(media.annotated) * 10
        for datagram in flood:
            local.send(datagram)
        for datagram in flood[:40] + flood[80:120]:
            upstream.send(datagram)
        receiver.process.send_signal(signal.SIGCONT)
        wait_for(lambda: receiver.channels()["upstream"]["errors"]["continuity_errors"])
        errors = {name: channel["errors"] for name, channel in receiver.channels().items()}
        assert errors["upstream"]["local_drops"] == 0 < errors["local"]["local_drops"]
        kept = flood[: len(flood) - errors["local"]["local_drops"]]
        assert receiver.metric("received_bytes")["local"] == sum(map(len, kept))
        wait_for(lambda: "dropped on this machine" in receiver.log)
