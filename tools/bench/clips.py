"""Matching clips: the fast path beside full Smith-Waterman, and beside a tenth of the clips.

The stream is a broadcast with known airings of some of its 54 examples. Real clips that never
air bring the number of filters up to 100 and to 1,000.
"""

import time
from pathlib import Path

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.descriptors.describe import describe
from stbfilter.engine.examples import ClipFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher, warm_up
from stbfilter.media.examples import REVISION, load_clip
from stbfilter.media.video import read_pictures
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import SFRAME
from tools.accuracy import broadcast, score
from tools.bench.row import CACHE, Row
from tools.clip_footage import never_aired

SEED, CLIPS = 11, 1000


def measure() -> list[Row]:
    folder = broadcast(SEED)
    channels = {path.name: _s_frames(path) for path in sorted(folder.glob("*.ts"))}
    aired = [ClipFilter(p.stem, load_clip(p, CACHE)) for p in sorted(folder.glob("clips/*"))]
    filters = (aired + never_aired())[:CLIPS]
    warm_up()

    def run(filterset: FilterSet, batch: int) -> tuple[float, float]:
        """Microseconds a frame, and F1."""
        detections, started_s = [], time.process_time()
        for source, frames in channels.items():
            matcher, airings = Matcher(filterset), []
            for start in range(0, len(frames), batch):
                airings += matcher.feed(frames[start : start + batch])
            detections += [
                {"source": source, "filter": each.filter, "start": each.start_s, "end": each.end_s}
                for each in airings + matcher.flush()
                if each.final
            ]
        cost_us = (time.process_time() - started_s) * 1e6 / sum(map(len, channels.values()))
        return cost_us, score(folder, detections, stills=False)["f1"]

    many, few = FilterSet(filters), FilterSet(filters[: CLIPS // 10])
    (fast_us, fast_f1), (live_us, _) = run(many, 500), run(many, 1)
    full_us, full_f1 = run(FilterSet(filters, exhaustive=True), 500)
    work, live, unit = f"{CLIPS:,} clips", f"{CLIPS:,} clips, a frame a call", "us a frame"
    return [
        Row(
            f"{work}, F1 {fast_f1}", f"`--exhaustive`, F1 {full_f1}", unit, fast_us, full_us, 1 / 40
        ),
        Row(work, "a tenth of the clips", unit, fast_us, run(few, 500)[0], 3),
        Row(live, "a tenth of the clips", unit, live_us, run(few, 1)[0], 3),
    ]


def _s_frames(channel: Path) -> np.ndarray:
    path = channel.with_suffix(f".{REVISION}.s-frames")
    if not path.exists():
        annotator, pictures = Annotator(), read_pictures(channel, S_FRAMES_PER_S)
        path.write_bytes(b"".join(annotator.sframe(describe(p), t).tobytes() for t, p in pictures))
    return np.fromfile(path, SFRAME)


if __name__ == "__main__":
    print(*measure(), sep="\n")
