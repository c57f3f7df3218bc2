"""`stbfilter scan`, beside FFmpeg copying an annotated broadcast or decoding a plain one."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from tools.bench.row import CACHE, Row
from tools.load import material, plain

REPEATS = 12  # of a broadcast of five minutes at 8 Mbit/s
PLAIN_REPEATS = 2
ROUNDS = 3
_WITHOUT_LOOKS = """
from stbfilter.cli.main import main
from stbfilter.scan import transport
transport.look_closely = lambda *footage: None
main()
"""


def large_file() -> Path:
    return _repeated(material.broadcast(), "scan-hour.ts", REPEATS)


def _repeated(source: Path, name: str, repeats: int) -> Path:
    path = CACHE / name
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        data, partial = source.read_bytes(), path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines([data] * repeats)
        partial.rename(path)
    return path


def timed(command: list[object]) -> tuple[float, str]:
    environment = {**os.environ, "XDG_CACHE_HOME": str(CACHE / "scan-cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start_s = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), text=True, env=environment)
    return time.perf_counter() - start_s, output


def cpu_timed(command: list[object]) -> tuple[float, str]:
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = timed(command)[1]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s, output


def measure() -> list[Row]:
    return _annotated() + _plain("hd", "x264's") + _plain("hd-captured", "broadcasters'")


def _plain(kind: str, origin: str) -> list[Row]:
    source, airing = plain.broadcast(kind)
    path = _repeated(source, f"scan-{kind}.ts", PLAIN_REPEATS)
    scan = [Path(sys.executable).with_name("stbfilter"), "scan", "--clip", airing.example, "--json"]
    timed([*scan, source])  # this warms the caches
    looking_s, output = cpu_timed([*scan, path])
    found = [json.loads(line) for line in output.splitlines()]
    if [(event["whole"], event["checked"]) for event in found] != [(True, True)] * PLAIN_REPEATS:
        raise SystemExit(f"the clip airs {PLAIN_REPEATS} times, but the scan found {found}")
    blind_s = cpu_timed([sys.executable, "-c", _WITHOUT_LOOKS, *scan[1:], path])[0]
    decode = ["ffmpeg", "-v", "fatal", "-nostdin", "-threads", 1, "-i", path, "-f", "null", "-"]
    theirs_s, peer = cpu_timed(decode)[0], "`ffmpeg -threads 1 -f null`"
    minutes = PLAIN_REPEATS * plain.LENGTH_S // 60
    work = f"`scan --clip` of {minutes} minutes of {origin} 1080-line H.264, 5% of it airings"
    return [
        Row(work, peer, "s of CPU", looking_s, theirs_s, 0.2),
        Row("the same without close looks", peer, "s of CPU", blind_s, theirs_s, 0.2),
    ]


def _annotated() -> list[Row]:
    path, airings = large_file(), material.airings()
    examples = [word for airing in airings for word in (f"--{airing.kind}", airing.example)]
    scan = [Path(sys.executable).with_name("stbfilter"), "scan", path, *examples, "--json"]
    copy = ["ffmpeg", "-v", "fatal", "-nostdin", "-i", path, "-c", "copy", "-f", "null", "-"]
    found = [json.loads(line) for line in timed(scan)[1].splitlines()]  # this warms the caches too
    if sum(bool(event["whole"]) for event in found) != REPEATS:
        raise SystemExit(f"the clip airs {REPEATS} times, but the scan found {found}")
    blind = [sys.executable, "-c", _WITHOUT_LOOKS, *scan[1:]]
    rounds = [[timed(each)[0] for each in (scan, blind, copy)] for _ in range(ROUNDS)]
    ours_s, blind_s, theirs_s = map(min, zip(*rounds, strict=True))
    work = f"`scan` of an annotated hour, {path.stat().st_size / 1e9:.1f} GB, start-up included"
    peer = "`ffmpeg -c copy -f null`"
    return [
        Row(work, peer, "s", ours_s, theirs_s, 0.5),
        Row(f"the same without its {REPEATS} close looks", peer, "s", blind_s, theirs_s, 0.5),
    ]


if __name__ == "__main__":
    print(*measure(), sep="\n")
