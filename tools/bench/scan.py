"""`stbfilter scan` of an hour of annotated broadcast, beside FFmpeg only copying it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tools.bench.row import CACHE, Row
from tools.load import material

REPEATS = 12  # of a broadcast of five minutes at 8 Mbit/s
ROUNDS = 3


def large_file() -> Path:
    source, path = material.broadcast(), CACHE / "scan-hour.ts"
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        data, partial = source.read_bytes(), path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines([data] * REPEATS)
        partial.rename(path)
    return path


def timed(command: list[object]) -> tuple[float, str]:
    environment = {**os.environ, "XDG_CACHE_HOME": str(CACHE / "scan-cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start_s = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), text=True, env=environment)
    return time.perf_counter() - start_s, output


def measure() -> list[Row]:
    path, airings = large_file(), material.airings()
    examples = [word for airing in airings for word in (f"--{airing.kind}", airing.example)]
    scan = [Path(sys.executable).with_name("stbfilter"), "scan", path, *examples, "--json"]
    copy = ["ffmpeg", "-v", "fatal", "-nostdin", "-i", path, "-c", "copy", "-f", "null", "-"]
    found = [json.loads(line) for line in timed(scan)[1].splitlines()]  # this warms the caches too
    if sum(bool(event["whole"]) for event in found) != REPEATS:
        raise SystemExit(f"the clip airs {REPEATS} times, but the scan found {found}")
    rounds = [(timed(scan)[0], timed(copy)[0]) for _ in range(ROUNDS)]
    ours_s, theirs_s = map(min, zip(*rounds, strict=True))
    work = f"`scan` of an annotated hour, {path.stat().st_size / 1e9:.1f} GB, start-up included"
    return [Row(work, "`ffmpeg -c copy -f null`", "s", ours_s, theirs_s, 0.5)]


if __name__ == "__main__":
    print(*measure(), sep="\n")
