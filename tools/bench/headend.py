"""The head-end's CPU time on 1080-line H.264, beside ffmpeg's MPEG-7 video signature.

The real HD captures last only seconds, and looping them would make ffmpeg discard most pictures.
So they are joined and encoded again, and one is also measured as it is.
"""

import resource
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.bench.row import SHARED, Row
from tools.load import material

HEADEND = Path(sys.executable).with_name("stbfilter-headend")
CAPTURES = SHARED / "data" / "captures"
SOURCES = ("spts_1080i_seg0.ts", "spts_pat_changes.ts", "nopsi_1440x1080i.ts", "h264_1080p_mp2.ts")
LAPS = 3
# The filter for each source, and the encoder's options.
SCANS = {"1080p": ("yadif", ""), "1080i": ("setfield=tff", "-flags +ildct+ilme")}


def encoded(kind: str) -> Path:
    """Over a minute at 8 Mbit/s, with x264's usual B pictures and a key frame every 2 s."""
    path = material.FOLDER / f"headend-{kind}.ts"
    if not path.exists():
        scan, options = SCANS[kind]
        piece = f"setpts=PTS-STARTPTS,{scan},fps=25,scale=1920:1080,setsar=1"
        graph = "".join(f"[{i}:v:0]{piece}[v{i}];" for i in range(len(SOURCES)))
        graph += "".join(f"[v{i}]" for i in range(len(SOURCES))) + f"concat=n={len(SOURCES)}"
        lap = path.with_suffix(".mp4")
        with material.making(path) as partial:
            material.ffmpeg(
                *(word for name in SOURCES for word in ("-i", CAPTURES / name)),
                *("-v", "fatal", "-filter_complex", graph, "-an", "-sn"),
                *f"-c:v libx264 -preset veryfast -b:v 8M -g 50 {options}".split(),
                lap,
            )
            material.ffmpeg("-stream_loop", LAPS - 1, "-i", lap, "-c", "copy", partial)
        lap.unlink()
    return path


def cpu_s(command: Sequence[str | Path]) -> float:
    """User and system time, of the program's own children too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(what: str, path: Path) -> Row:
    ours_s = cpu_s([HEADEND, path, "/dev/null"])
    ffmpeg = ["ffmpeg", "-threads", "1", "-i", path, "-an", "-sn"]
    theirs_s = cpu_s([*ffmpeg, "-vf", "signature", "-f", "null", "-"])
    return Row(f"head-end, {what}", "`ffmpeg -vf signature`", "s", ours_s, theirs_s, 0.5)


def measure() -> list[Row]:
    cpu_s([HEADEND, CAPTURES / "h264_no_aud.ts", "/dev/null"])  # compiles, if it must
    rows = [compare(f"{kind} H.264", encoded(kind)) for kind in SCANS]
    return [*rows, compare("5 s of a field-coded 1080i broadcast", CAPTURES / SOURCES[0])]


if __name__ == "__main__":
    print(*measure(), sep="\n")
