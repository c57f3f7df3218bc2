"""A small broadcast with an advert every ten seconds, and the ways in which it can be troubled."""

import contextlib
import ctypes
import os
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from stbfilter.media.examples import REVISION
from stbfilter.ts.rtp import build_rtp_header
from tests.support.sending import DATAGRAM_BYTES, sender
from tools.load import material

GROUP, INTERFACE = "239.255.0.1", "tv0"
CYCLE_S, ADVERT_AT_S, ADVERT_S = 10, 4, 4
CYCLES = 18
RATE_BPS = 1_000_000
PIDS = (0x100, 0x300)

_libc = ctypes.CDLL(None, use_errno=True)
_MNT_DETACH = 2


def advert() -> Path:
    path = material.FOLDER / "advert.mp4"
    if not path.exists():
        with material.making(path) as partial:
            source = material.airings()[0].example
            material.ffmpeg("-ss", 5, "-i", source, "-t", ADVERT_S, partial)
    return path


def broadcast(pid: int) -> Path:
    """Annotated, with the video on this PID."""
    path = material.FOLDER / f"adverts-{pid}-{REVISION}.ts"
    if path.exists():
        return path
    fit = "setpts=PTS-STARTPTS,fps=25,scale=320:180,setsar=1,format=yuv420p"
    graph = (
        f"[0:v]{fit},split[a][b];[a]trim=end_frame={25 * ADVERT_AT_S}[before];"
        f"[b]trim=end_frame={25 * (CYCLE_S - ADVERT_AT_S - ADVERT_S)}[after];"
        f"[1:v]{fit},trim=end_frame={25 * ADVERT_S}[advert];[before][advert][after]concat=n=3,"
        f"loop={CYCLES - 1}:{25 * CYCLE_S},setpts=N/25/TB;sine=d={CYCLES * CYCLE_S}:r=48000"
    )
    plain = path.with_suffix(".plain.ts")
    material.ffmpeg(
        *("-i", material.FOOTAGE / "boofcv_dashcam02.mp4", "-i", advert()),
        *("-filter_complex", graph, "-r", 25, "-c:v", "libx264", "-preset", "ultrafast", "-g", 25),
        *("-b:v", "600k", "-maxrate", "600k", "-bufsize", "300k", "-c:a", "mp2", "-b:a", "64k"),
        *("-muxrate", RATE_BPS, "-mpegts_start_pid", pid, plain),
    )
    material.annotate(plain, path)
    plain.unlink()
    return path


class Feed(threading.Thread):
    """Sends the broadcast as RTP, in real time. Set its attributes to make trouble."""

    def __init__(self, from_s: float = 0) -> None:
        super().__init__(daemon=True)
        self.loss = self.reordering = 0.0
        self.is_on = True
        self.pid = PIDS[0]
        self._streams = {pid: broadcast(pid).read_bytes() for pid in PIDS}
        self._first, self._is_stopped = int(from_s * RATE_BPS / 8 / DATAGRAM_BYTES), False
        self.started_at = time.time() - from_s
        self.start()

    def run(self) -> None:
        chance, held, target = random.Random(1), [], None
        for index in range(self._first, min(map(len, self._streams.values())) // DATAGRAM_BYTES):
            if self._is_stopped:
                return
            at = index * DATAGRAM_BYTES
            time.sleep(max(0, self.started_at + 8 * at / RATE_BPS - time.time()))
            if not self.is_on or chance.random() < self.loss:
                continue
            payload = self._streams[self.pid][at : at + DATAGRAM_BYTES]
            held.append(build_rtp_header(index, 0, 1) + payload)
            if len(held) > 5 or chance.random() >= self.reordering:
                try:
                    target = target or sender(GROUP, interface=INTERFACE)
                    while held:
                        target.send(held.pop())
                except OSError:  # The link is down or gone.
                    held, target = [], None

    def stop(self) -> None:
        self._is_stopped = True
        self.join()

    def airings(self, until: float) -> list[float]:
        """The start of each advert that had ended by a Unix time."""
        starts = (self.started_at + CYCLE_S * cycle + ADVERT_AT_S for cycle in range(CYCLES))
        return [start for start in starts if start < until - ADVERT_S]


def mount(kind: str, folder: Path, options: str) -> None:
    """Only this namespace sees it."""
    if _libc.mount(b"test", bytes(folder), kind.encode(), 0, options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {kind} on {folder}")


@contextlib.contextmanager
def filled(folder: Path) -> Iterator[None]:
    """Take up all the room on the folder's disk, which must be a small one of our own."""
    with (folder / "filler").open("wb", buffering=0) as file, contextlib.suppress(OSError):
        for _ in range(100_000):
            file.write(bytes(4096))
    yield
    (folder / "filler").unlink()


@contextlib.contextmanager
def stalled(folder: Path) -> Iterator[None]:
    """Cover the folder with a FUSE mount that never answers, as a dead network share does."""
    with Path("/dev/fuse").open("r+b", buffering=0) as device:
        mount("fuse", folder, f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0")
        try:
            yield
        finally:
            _libc.umount2(os.fsencode(folder), _MNT_DETACH)
