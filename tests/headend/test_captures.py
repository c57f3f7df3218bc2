"""Real streams through the head-end, judged by our own reading and by ffmpeg and tstools."""

import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from stbfilter.headend.channel import annotate_file
from tests.conftest import SHARED
from tests.support.annotated import Stream, assert_only_annotated

CAPTURES = sorted(path.name for path in (SHARED / "data/captures").glob("*ts")) or ["absent"]
UNTOUCHED = (
    "ac3_no",
    "eit_",
    "isdbtb",
    "mpts_11",
    "nopsi",
    "pat_change_",
    "spts_scr",
    "tele",
)
SIZES = {"bdav_192byte_ac3.m2ts": 192, "isdbtb_204byte.ts": 204}
# Errors of the container show without decoding, which would take most of the time.
NO_DECODING = ["-skip_frame", "all"]


def complaints(command, pattern):
    """The kinds of line that match, without their numbers, and how often each comes."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = [
        line for line in (result.stdout + result.stderr).splitlines() if re.search(pattern, line)
    ]
    return Counter(
        re.sub(r"0x\w+|\d+", "", line) for line in [*lines, "failed" * result.returncode]
    )


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_gains_metadata_and_no_error(name, shared_data, program, tmp_path):
    source, output = shared_data / "captures" / name, tmp_path / name
    counts = annotate_file(source, output)
    before, after = (Stream(path.read_bytes(), SIZES.get(name, 188)) for path in (source, output))
    if name.startswith(UNTOUCHED):
        assert after.rows == before.rows
        return
    assert_only_annotated(before, after)
    assert len(after.metadata_pids) == (2 if name.startswith("mpts_2prog") else 1)
    assert sum(len(after.s_frames(pid)) for pid in after.metadata_pids) == counts.s_frames > 0
    assert counts.dropped_s_frames == 0

    probe = [program("ffprobe"), "-v", "repeat+warning", *NO_DECODING, "-count_packets"]
    checks = [(probe, r"^\[mpegts"), ([program("tsreport"), "-b"], "###|!!!")]
    with ThreadPoolExecutor() as pool:
        found = [[pool.submit(complaints, [*c, p], r) for p in (source, output)] for c, r in checks]
    for old, new in found:
        assert not new.result() - old.result()


@pytest.mark.parametrize("name", ["pts_wrap.ts", "spts_576i_h264.ts", "sintel_captions.ts"])
def test_metadata_survives_a_remux_and_stays_one_stream(name, shared_data, program, tmp_path):
    annotated, remuxed, again = (tmp_path / f"{stage}.ts" for stage in "abc")
    annotate_file(shared_data / "captures" / name, annotated)
    command = [
        program("ffmpeg"),
        "-v",
        "quiet",
        "-i",
        annotated,
        "-map",
        "0",
        "-c",
        "copy",
        remuxed,
    ]
    subprocess.run(command, check=True)
    before, after = (Stream(path.read_bytes()) for path in (annotated, remuxed))
    assert [item for *_, item in after.items()] == [item for *_, item in before.items()]
    video_pid = next(iter(after.pmts.values()))[0].video.pid
    pictures = {pts for _, pts, _ in after.items(video_pid)}
    assert set(after.s_frames()["time_s"]) <= pictures
    annotate_file(remuxed, again)
    assert again.read_bytes() == remuxed.read_bytes()
