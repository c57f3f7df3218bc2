"""The head-end's CPU time on 1080-line H.264, beside ffmpeg's MPEG-7 video signature."""

import resource
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stbfilter.headend.counts import Counts
from stbfilter.headend.sources import FileSource
from stbfilter.storage.atomic import whole_file
from tools.bench.row import CACHE, SHARED, Row

HEADEND = Path(sys.executable).with_name("stbfilter-headend")
FFMPEG = ["ffmpeg", "-v", "quiet", "-nostdin", "-y"]
# The captures, and how many laps of each make start-up a small part of the time.
INPUTS = {"1080p": ("h264_1080p_mp2.ts", 18), "1080i": ("spts_1080i_ac3_subs.ts", 24)}


def looped(name: str, laps: int) -> Path:
    """A capture from its first key frame, many times over as one stream."""
    path = CACHE / f"headend-{laps}-{name}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        lap = path.with_suffix(".lap.ts")
        capture = SHARED / "data/captures" / name
        subprocess.run([*FFMPEG, "-i", capture, "-map", "v", "-c", "copy", lap], check=True)
        with closing(FileSource(lap, True, 1 << 20, Counts())) as source, whole_file(path) as file:
            while source.read_bytes < laps * lap.stat().st_size:
                if batch := source.read():
                    file.write(batch.as_stored())
        lap.unlink()
    return path


def cpu_s(command: Sequence[str | Path]) -> float:
    """User and system time, of the program's own children too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(kind: str) -> Row:
    path = looped(*INPUTS[kind])
    ours_s = cpu_s([HEADEND, path, "/dev/null"])
    signature = ["-threads", "1", "-i", path, "-vf", "signature", "-f", "null", "-"]
    theirs_s = cpu_s([*FFMPEG, *signature])
    return Row(f"head-end, {kind} H.264", "ffmpeg -vf signature", "s", ours_s, theirs_s, 0.5)


def measure() -> list[Row]:
    cpu_s([HEADEND, SHARED / "data/captures/h264_no_aud.ts", "/dev/null"])  # compiles, if it must
    return [compare(kind) for kind in INPUTS]


if __name__ == "__main__":
    print(*measure(), sep="\n")
