"""The operator's job, as docs/operating.md gives it."""

import contextlib
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stbfilter.headend.channel import annotate_file
from tests.support import footage
from tests.support.listener import free_port
from tests.support.provider import Provider
from tests.support.receiver import wait_for
from tests.support.sending import chunks, play, sender

SLATE, SECONDS = 12, 17
QUICK = {"black_s": 1.5, "frozen_s": 1.5, "silent_s": 1.5}


def samples(receiver, name):
    families = text_string_to_metric_families(receiver.request("/metrics").decode())
    found = [one for family in families for one in family.samples if one.name == name]
    return {tuple(one.labels.values()): one.value for one in found if one.value}


def test_faults_are_told_and_airings_counted_while_channels_change(tmp_path, media, receiver_in):
    still = [(5, 0.04)] * 100
    parts = [(1, 1), (footage.BLACK, 4), (media.advert_scene, 4), (SLATE, 1), *still, (3, 3)]
    rate = {"muxrate": "600000"}
    plain = footage.video(tmp_path / "a.ts", parts, sound=True, mux_options=rate)  # a steady tone
    annotate_file(plain, tmp_path / "b.ts")
    datagrams, on_air = chunks((tmp_path / "b.ts").read_bytes()), threading.Event()
    tokens, used, port = itertools.count(), [], free_port()

    def playlist(_):
        return f"#EXTINF:0,Listed\n{web.url('/tv.ts')}?token={next(tokens)}\n"

    def stream(request):
        used.append((int(request.path.partition("=")[2]), on_air.is_set()))
        if sum(is_late for _, is_late in used):
            return 503
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        on_air.wait(60)
        with contextlib.suppress(ConnectionError):
            play([(SimpleNamespace(send=request.wfile.write), datagrams)], SECONDS)
        return 200

    def told(channel, kind):
        lines = (tmp_path / "notices").read_text().split("\n")[:-1]
        notices = [json.loads(line) for line in lines if line]
        return sorted(
            n["fault"] for n in notices if (n.get("channel"), n["type"]) == (channel, kind)
        )

    (tmp_path / "notices").touch()
    note = {
        "run": ["sh", "-c", f"(cat; echo) >> {tmp_path}/notices"],
        "on": ["alarm", "alarm_over"],
    }
    with Provider({"/l": playlist, "/tv.ts": stream}) as web, ThreadPoolExecutor() as pool:
        receiver = receiver_in(
            tmp_path,
            {"Still": {"url": f"udp://127.0.0.1:{port}", "alarms": "off"}},
            playlists=[{"url": web.url("/l"), "refresh": "1s", "alarms": QUICK}],
            filters=[{"clip": media.advert}, {"image": media.card, "alarm": True}],
            notifications={"commands": [note]},
        )
        with receiver:
            own = {"name": "Own", "url": f"udp://127.0.0.1:{port}", "alarms": QUICK}
            receiver.api("channels", own)
            wait_for(lambda: used)
            on_air.set()
            sent = pool.submit(play, [(sender("127.0.0.1", port), datagrams)], SECONDS)

            wait_for(lambda: "black" in receiver.channels()["Own"]["faults"])
            assert ("Own", "black") in samples(receiver, "stbfilter_channel_fault")
            assert "Own" in [c["name"] for c in receiver.api("channels?troubled=true")["items"]]
            wait_for(lambda: receiver.events("Own"))
            edit = {"program": 1, "alarms": {"silent_s": 0}}
            assert receiver.api("channels/Own", edit, "PATCH")["alarms"] == QUICK | edit["alarms"]
            sent.result()

            names = ["Listed", "Own", "Still"]
            counts = {(name, each): 1 for name in names for each in ("advert", "card")}
            wait_for(lambda: samples(receiver, "stbfilter_airings_total") == counts)
            for name in names:
                advert = receiver.events(name)[0]
                assert advert.end - advert.start == pytest.approx(4, abs=0.5)
            wait_for(lambda: {"black", "frozen", "silent"} <= set(told("Own", "alarm_over")))
            for name in ("Listed", "Own"):
                wait_for(lambda n=name: told(n, "alarm") == ["black", "filter", "frozen", "silent"])
            assert told("Still", "alarm") == ["filter"]

            wait_for(lambda: used[-1][1])
            assert next(token for token, is_late in used if is_late) > SECONDS / 2
            receiver.api("channels/Own", method="DELETE")
            wait_for(lambda: "Own" not in str(receiver.api("alarms")))
