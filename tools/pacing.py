"""How evenly a live head-end sends: `python -m tools.pacing`.

An 8 Mbit/s constant-rate stream of real footage goes in over loopback, in bursts up to 100 ms
apart. What comes out is compared with a perfectly even stream.
"""

import socket
import subprocess
import time
from pathlib import Path

import numpy as np

from stbfilter.net.send import DATAGRAM_BYTES
from tests.support.annotated import Stream, assert_only_annotated, split
from tests.support.listener import Listener, free_port
from tools.bench.headend import HEADEND
from tools.bench.row import CACHE, SHARED
from tools.load.material import ffmpeg

BITS_PER_S = 8_000_000
DATAGRAM_S = 8 * DATAGRAM_BYTES / BITS_PER_S


def constant_rate_stream() -> Path:
    path = CACHE / "pacing.ts"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        capture = SHARED / "data/captures/h264_576_ac3_promo.ts"
        ffmpeg("-v", "fatal", "-i", capture, "-c", "copy", "-muxrate", BITS_PER_S, path)
    return path


def send_in_bursts(datagrams: list[bytes], port: int) -> list[float]:
    """Give the time at which each one left."""
    random, start_s, sent_s = np.random.default_rng(1), time.monotonic(), []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for index, datagram in enumerate(datagrams):
            while start_s + index * DATAGRAM_S > time.monotonic():
                time.sleep(random.uniform(0, 0.1))
            sender.sendto(datagram, ("127.0.0.1", port))
            sent_s.append(time.monotonic())
    return sent_s


def main() -> None:
    datagrams, port = split(constant_rate_stream().read_bytes(), DATAGRAM_BYTES), free_port()
    with Listener() as listener:
        command = [HEADEND, f"udp://127.0.0.1:{port}", f"udp://{listener.place}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as head_end:
            try:
                assert head_end.stderr and head_end.stderr.readline()  # it is listening
                sent_s = send_in_bursts(datagrams, port)
                time.sleep(0.2)
            finally:
                head_end.terminate()
            print(head_end.stderr.read(), end="")
    before, after = Stream(b"".join(datagrams)), Stream(listener.data)
    assert_only_annotated(before, after)
    print("every PCR at its place:", before.pcrs() == after.pcrs())
    out_s = np.array(listener.times_s[: len(sent_s)])
    print(f"median delay: {np.median(out_s - sent_s):.3f} s")
    count = np.arange(len(sent_s))
    for name, times_s in ("in", np.array(sent_s)), ("out", out_s):
        slope, start_s = np.polyfit(count, times_s, 1)
        middle, high, worst = np.percentile(abs(times_s - start_s - slope * count), [50, 99, 100])
        print(
            f"{name}: rate off by {DATAGRAM_S / slope - 1:+.3%}; distance from an even stream: "
            f"median {middle * 1e3:.2f} ms, 99% {high * 1e3:.2f} ms, most {worst * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    main()
