import http.server
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from stbfilter.config.route import Route
from stbfilter.headend import analysis
from stbfilter.headend.channel import relay
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.sources import FileSource
from stbfilter.ts.rtp import build_rtp_header
from tests.support import footage
from tests.support.annotated import Stream, assert_only_annotated, split
from tests.support.listener import Listener, free_port, wait_for


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    path = tmp_path_factory.mktemp("short") / "a.ts"
    return footage.video(path, [(2, 1.2)], mux_options={"muxrate": "1000000"})


@contextmanager
def running(source, output):
    """A relay in a thread; `.counts` are its own, live."""
    state, stop = SimpleNamespace(counts=None), threading.Event()

    def keep_going(counts):
        state.counts = counts
        return not stop.is_set()

    with ThreadPoolExecutor() as pool:
        done = pool.submit(
            relay, replace(Route.parse(source, output, False), delay_s=0.3), keep_going
        )
        try:
            wait_for(lambda: state.counts or done.done())
            yield state
        finally:
            stop.set()
            done.result()


def relayed(data, pause_s=0.002):
    """Send RTP to a head-end, faster than real time, and give what comes out as UDP."""
    port = free_port()
    with (
        Listener() as listener,
        running(f"rtp://127.0.0.1:{port}", f"udp://{listener.place}") as head_end,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
    ):
        for number, at in enumerate(range(0, len(data), 1316)):
            sender.sendto(
                build_rtp_header(number, 0, 1) + data[at : at + 1316], ("127.0.0.1", port)
            )
            time.sleep(pause_s)
        wait_for(lambda: head_end.counts.input_packets == len(data) // 188)
    return Stream(listener.data), head_end.counts


def test_a_file_goes_out_as_rtp_at_its_own_constant_rate(short):
    with Listener() as listener:
        route = Route.parse(str(short), f"rtp://{listener.place}", False)
        started_s = time.monotonic()
        relay(replace(route, delay_s=0.3), lambda counts: True)
    before = Stream(short.read_bytes())
    after = Stream(b"".join(datagram[12:] for datagram in listener.datagrams))
    assert_only_annotated(before, after)
    assert after.pcrs() == before.pcrs()
    assert len(after.s_frames()) == 7
    assert {(d[:2], len(d)) for d in listener.datagrams[:-1]} == {(b"\x80\x21", 12 + 1316)}
    sequence, ticks = (
        [int.from_bytes(d[a:b]) for d in listener.datagrams] for a, b in [(2, 4), (4, 8)]
    )
    assert set(np.diff(sequence) % 2**16) == {1}
    assert np.median(np.diff(ticks)) == pytest.approx(1316 * 8 / 1e6 * 90000, abs=1)
    assert listener.times_s[-1] - started_s > 1.2  # a busy machine only makes it later


def test_a_live_stream_is_annotated(plain):
    after, counts = relayed(plain.read_bytes())
    assert_only_annotated(Stream(plain.read_bytes()), after)
    assert len(after.s_frames()) == counts.s_frames == 16


def test_a_crashed_analysis_starts_again_and_the_broadcast_goes_through(
    plain, monkeypatch, tmp_path
):
    analyse = analysis.Analyser.analyse

    def crash_once(self, run):
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os.kill(os.getpid(), 9)
        return analyse(self, run)

    monkeypatch.setattr(analysis.Analyser, "analyse", crash_once)
    after, counts = relayed(plain.read_bytes(), pause_s=0.01)
    assert_only_annotated(Stream(plain.read_bytes()), after)
    assert counts.analysis_failures == 1
    assert counts.dropped_s_frames > 0 < len(after.s_frames())


def test_a_stuck_analysis_costs_only_metadata(plain, monkeypatch):
    monkeypatch.setattr(analysis.Analyser, "analyse", lambda *_: time.sleep(60))
    monkeypatch.setattr(analysis, "MAX_LAG_S", 0.1)
    monkeypatch.setattr("stbfilter.headend.channel._LAST_ANALYSIS_S", 0)
    after, counts = relayed(plain.read_bytes(), pause_s=0.005)
    assert_only_annotated(Stream(plain.read_bytes()), after)
    assert (counts.s_frames, counts.dropped_s_frames) == (0, 16)


def test_a_stream_without_any_clock_goes_through(plain):
    stream = Stream(plain.read_bytes())
    tables = b"".join(stream.packets[index] for index in stream.by_pid[0])
    assert relayed(tables)[0].packets == split(tables)


def test_http_input_is_recorded_to_a_file_when_stopped(short, tmp_path):
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=short.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.ts"
        with running(url, str(tmp_path / "out.ts")) as head_end:
            wait_for(lambda: head_end.counts.input_packets == short.stat().st_size // 188)
            assert not (tmp_path / "out.ts").exists()
    after = Stream((tmp_path / "out.ts").read_bytes())
    assert_only_annotated(Stream(short.read_bytes()), after)
    assert len(after.s_frames()) == 7


@pytest.mark.parametrize("start_s", [0, 2**33 / 90000 - 2.5])
def test_a_loop_is_one_unbroken_stream(tmp_path, annotate, start_s):
    options = {"output_ts_offset": str(start_s)}
    path = footage.video(tmp_path / "a.ts", [(2, 2)], sound=True, mux_options=options)
    source, data = FileSource(path, True, 50_000, HeadendCounts()), b""
    while len(data) < 3 * path.stat().st_size:
        data += source.read().as_stored()
    source.close()
    looped = Stream(annotate(data[: 3 * path.stat().st_size])[0])
    assert looped.continuity_errors() == 0
    assert max(np.diff([pcr for _, pcr in looped.pcrs()]) % (300 << 33)) <= 0.1 * 27e6
    assert max(np.diff(looped.s_frames()["time_s"]) % 2**33) <= 0.25 * 90000
    assert max(np.diff([pts for _, pts, _ in looped.items(0x101)]) % 2**33) < 90000
