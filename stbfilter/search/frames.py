"""What the index keeps of a video's S-frames."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.errors import StbfilterError
from stbfilter.metadata.sframe import PRESENT, lacks_evidence
from stbfilter.scan.reading import read_file

FRAME = np.dtype(
    [("program", "u2"), ("time_s", "f8"), ("flat", "?"), ("layout", DESCRIPTION["layout"])]
)


def read_frames(video: Path) -> np.ndarray:
    """An array of FRAME, one programme after another."""
    programmes, numbers = defaultdict(list), {}
    for stretch in read_file(video):
        frames = stretch.frames[stretch.frames["present"] & PRESENT["layout"] != 0]
        if len(frames):
            kept = np.zeros(len(frames), FRAME)
            kept["time_s"] = frames["time_s"].clip(0)  # an open group's first pictures come early
            kept["flat"] = lacks_evidence(frames, "layout")
            kept["layout"] = frames["description"]["layout"]
            programmes[stretch.programme].append(kept)
            numbers[stretch.programme] = stretch.number or 0
    if not programmes:
        raise StbfilterError(f"{video} holds no video, and a search compares pictures")
    joined = {programme: np.concatenate(parts) for programme, parts in programmes.items()}
    for programme, frames in joined.items():
        frames["program"] = numbers[programme]
    return np.concatenate([*joined.values()])


def by_programme(frames: np.ndarray) -> dict[int, np.ndarray]:
    return {n: frames[frames["program"] == n] for n in np.unique(frames["program"]).tolist()}
