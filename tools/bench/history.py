"""The history: `python -m tools.bench.history [--days N] [--no-sets]`.

It times one clip of 30 s against N channel-days, beside faiss and beside 100 clips, and counts the
planted airings that are found and the false alarms. It times keeping 50 channels. Then it compares
searching with live matching on both accuracy sets, whose S-frames are decoded once and kept.

`tools.history_material` says how the days are made. Scrambled layouts are further from a real clip
than other real pictures are, and no two share a studio, a logo or a tune. So the false alarms
here are those of chance alone; `tools.false_alarms` has real footage, but few hours. The planted
airings are altered as descriptors, and only the accuracy sets have been through real encoders.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stbfilter import api
from stbfilter.api.history import described
from stbfilter.api.scanning import example_filters
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.airing import Airing
from stbfilter.engine.examples import ClipFilter, Filter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.matching import Matching
from stbfilter.history.backlog import Backlog
from stbfilter.history.blocks import signs_of
from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.search import Finding, Searcher
from stbfilter.history.segment import joined
from stbfilter.media.examples import REVISION
from stbfilter.metadata.sframe import SFRAME
from tools import history_material as material
from tools.accuracy import broadcast, campaigns
from tools.bench.row import CACHE, Row

DAYS, CLIPS, CHANNELS = 1000, 100, 50
FAISS_DAYS = 100  # its cost is in proportion, so it is timed on these and scaled
PLANTS_OF_FIRST, PLANTS_OF_EACH = 100, 5
SAME_S = 0.5
ALWAYS = -inf, inf


def measure(days: int = DAYS) -> list[Row]:
    CACHE.mkdir(parents=True, exist_ok=True)
    clips = material.clips(CLIPS)
    planted = (clips[:1] * PLANTS_OF_FIRST + clips[1:] * PLANTS_OF_EACH)[:: -(-DAYS // days // 4)]
    with TemporaryDirectory(dir=CACHE) as folder:
        history = material.MadeHistory(Path(folder), days, planted)
        _search(history, clips[:1])
        _count(_search(history, clips), history.plants, days * 24 * len(clips))
        one_s, warm_s, memory_mb = _alone(history.path, clips[:1])
        many_s, *_ = _alone(history.path, clips)
        faiss_s = _faiss_s(history, clips[0], days)
        _forget_pages(history.path)
        cold_s = _alone(history.path, clips[:1])[1]
        _say(f"one clip by the clock: {warm_s:.2f} s, and {cold_s:.2f} s with a cold disk cache")
        keeping = _keeping_cores(History(Path(folder) / "kept"))
    work = f"a clip of 30 s in {days:,} channel-days"
    return [
        Row(work, "faiss `IndexBinaryFlat`, first test only", "s", one_s, faiss_s, 1 / 2),
        Row(work, "the goal", "s", one_s, 5 * days / DAYS, 1),
        Row(f"{work}: memory", "the goal", "MB", memory_mb, 500, 1),
        Row(f"{len(clips)} such clips", "one", "s", many_s, one_s, 20),
        Row(f"keeping {CHANNELS} channels", "the goal", "cores", keeping, 0.0075, 1),
    ]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _search(history: History, filters: list[ClipFilter]) -> list[Finding]:
    searcher = Searcher(filters)
    return [one for name in history.channels() for one in searcher.find(history, name, ALWAYS)]


def _count(findings: list[Finding], plants: list[material.Plant], clip_hours: int) -> None:
    def meets(finding: Finding, plant: material.Plant) -> bool:
        end, airing = plant.start + len(plant.frames) / S_FRAMES_PER_S, finding.airing
        is_then = airing.start_s < end and plant.start < airing.end_s
        return is_then and finding.channel == plant.channel

    missed = [
        plant
        for plant in plants
        if not any(meets(one, plant) and one.airing.filter == plant.filter for one in findings)
    ]
    false = sum(not any(meets(one, plant) for plant in plants) for one in findings)
    _say(f"planted airings found: {len(plants) - len(missed)} of {len(plants)}")
    _say(f"false alarms: {false} in {clip_hours:,} clip-hours")


def _alone(folder: Path, filters: list[ClipFilter]) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, folder, filters).result()


def _timed(folder: Path, filters: list[ClipFilter]) -> tuple[float, float, float]:
    """Seconds of CPU and by the clock, with the indexing of the clips; and the peak memory."""
    Searcher(filters[:1])  # loads numba
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    _search(History(folder), filters)
    cpu_s, wall_s = time.process_time() - cpu_s, time.perf_counter() - wall_s
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return cpu_s, wall_s, int(peak_kb) / 1000


def _faiss_s(history: History, clip: ClipFilter, days: int) -> float:
    """With a probe for each frame of the clip's first view, and the codes already in memory."""
    import faiss

    faiss.omp_set_num_threads(1)
    index, timed_days = faiss.IndexBinaryFlat(128), min(days, FAISS_DAYS)
    for segment in history.all_segments()[: timed_days * 86400 // material.SEGMENT_S]:
        index.add(segment.codes().signs.view(np.uint8))
    probes = signs_of(clip.example.frames[:, 0]).view(np.uint8)
    started_s = time.process_time()
    index.search(probes, 1)
    return (time.process_time() - started_s) * days / timed_days


def _forget_pages(folder: Path) -> None:
    for path in folder.glob("*/*"):
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _keeping_cores(history: History) -> float:
    """A frame at a time, as from a live channel."""
    frames, backlog, writer = material.footage(), Backlog(), HistoryWriter(history, "kept")
    size_bytes, started_s = 0, time.process_time()
    for row in range(len(frames)):
        backlog.add(frames[row : row + 1], material.START, now_s := row / S_FRAMES_PER_S)
        if row % 20 == 0 and (parcel := backlog.take(now_s)):
            size_bytes += writer.write(parcel.frames())
    length_s = len(frames) / S_FRAMES_PER_S
    _say(f"a channel-day of the footage: {size_bytes * 86400 / length_s / 1e6:.1f} MB")
    return (time.process_time() - started_s) / length_s * CHANNELS


def compare_sets(seed: int = 1) -> None:
    """Versions that only a close look can tell apart count as the same."""
    tasks = (
        (broadcast(seed), "channel-*.ts", "clip", "clips"),
        (broadcast(seed), "channel-*.ts", "image", "stills"),
        (campaigns(seed), "tv-*.ts", "clip", "spots"),
        (campaigns(seed), "radio.ts", "sound", "radio-spots"),
    )
    for folder, channels, kind, examples in tasks:
        filters = example_filters({kind: folder / examples}, {kind: {}}, api.Feedback())
        counts = np.sum([_compared(path, filters) for path in sorted(folder.glob(channels))], 0)
        _say("{}: {} live, {} in the history, {} the same".format(examples, *counts))


def _compared(channel: Path, filters: list[Filter]) -> tuple[int, int, int]:
    kept = CACHE / f"{channel.parent.name}-{channel.stem}.{REVISION}.{SFRAME.itemsize}.s-frames"
    if not kept.exists():
        joined(list(described(channel, 0))).tofile(kept)
    frames, matching = np.fromfile(kept, SFRAME), Matching(Matcher(FilterSet(filters)))
    matching.feed(frames)
    matching.close()
    live = [airing for airing in matching.take_airings() if airing.final]
    frames["time_s"] += material.START
    with TemporaryDirectory() as folder:
        HistoryWriter(history := History(Path(folder)), "").write(frames)
        found = Searcher(filters).find(history, "", ALWAYS)
    return len(live), len(found), sum(any(_is_same(a, one) for one in found) for a in live)


def _is_same(live: Airing, finding: Finding) -> bool:
    past = finding.airing
    apart_s = np.subtract((past.start_s, past.end_s), (live.start_s, live.end_s)) - material.START
    is_alike = (past.whole, past.differs) == (live.whole, live.differs)
    return (
        is_alike and live.filter in (past.filter, *finding.versions) and max(abs(apart_s)) < SAME_S
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=DAYS, help="0 leaves the timing out")
    parser.add_argument("--no-sets", action="store_true", help="leave the accuracy sets out")
    arguments = parser.parse_args()
    if arguments.days:
        print(*measure(arguments.days), sep="\n")
    if not arguments.no_sets:
        compare_sets()
