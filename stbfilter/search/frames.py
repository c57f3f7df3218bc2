"""What the index keeps of a video. A transport stream is read as `scan` reads it."""

from pathlib import Path
from typing import cast

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION, S_FRAMES_PER_S
from stbfilter.descriptors.describe import layout_of
from stbfilter.descriptors.picture import Prepared
from stbfilter.engine.airing import Airing
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.errors import StbfilterError
from stbfilter.media.video import read_pictures
from stbfilter.metadata.sframe import lacks_evidence
from stbfilter.scan.transport import watch_programmes

FRAME = np.dtype(
    [("program", "u2"), ("time_s", "f8"), ("flat", "?"), ("layout", DESCRIPTION["layout"])]
)


class _Keeper(Matcher):
    """Keeps the S-frames, and matches none."""

    def __init__(self) -> None:
        super().__init__(FilterSet())
        self.kept: list[np.ndarray] = []

    def feed(self, frames: np.ndarray) -> list[Airing]:
        kept = np.zeros(len(frames), FRAME)
        kept["time_s"] = frames["time_s"].clip(0)  # an open group's first pictures come early
        kept["flat"] = lacks_evidence(frames, "layout")
        kept["layout"] = frames["description"]["layout"]
        self.kept.append(kept)
        return []


def read_frames(video: Path) -> np.ndarray:
    """An array of FRAME, one programme after another."""
    try:
        watches = watch_programmes(video, _Keeper)
    except OSError as error:
        raise StbfilterError(f"cannot read {video}: {error.strerror}") from error
    if not watches:
        prepared = ((t, Prepared(picture)) for t, picture in read_pictures(video, S_FRAMES_PER_S))
        return np.fromiter(((0, t, each.flat, layout_of(each)) for t, each in prepared), FRAME)
    programmes = [np.concatenate(cast(_Keeper, watch.channel.matcher).kept) for watch in watches]
    for watch, frames in zip(watches, programmes, strict=True):
        frames["program"] = watch.program or 0
    return np.concatenate(programmes)


def by_programme(frames: np.ndarray) -> dict[int, np.ndarray]:
    return {n: frames[frames["program"] == n] for n in np.unique(frames["program"]).tolist()}
