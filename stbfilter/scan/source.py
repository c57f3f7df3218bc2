"""Scanning one file, of whatever kind."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from stbfilter.engine.cuts import Piece
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT
from stbfilter.scan.airing import ScannedAiring
from stbfilter.scan.reading import Advance, read_file
from stbfilter.scan.recordings import Staging
from stbfilter.scan.remux import copy_stretches


def scan_source(
    path: Path,
    filters: FilterSet,
    staging: Staging | None = None,
    advance: Advance = lambda share: None,
) -> list[ScannedAiring]:
    """Every airing in a file, in order of time. Raises StbfilterError if it cannot be scanned."""
    ended, present, is_decoded = [], 0, False
    files: dict[Hashable, _CutFiles] = defaultdict(lambda: _CutFiles(staging))
    try:
        for stretch in read_file(
            path, filters, staging and staging.padding, advance, may_skim=True
        ):
            present |= int(np.bitwise_or.reduce(stretch.frames["present"]))
            is_decoded, cuts = stretch.programme is None, files[stretch.programme]
            for piece in stretch.pieces:
                cuts.append(piece)
            ended += [(airing, stretch.number, cuts, key) for airing, key in stretch.airings]
        found = [ScannedAiring.of(one, path, n, cuts.since(key)) for one, n, cuts, key in ended]
        found.sort(key=lambda airing: (airing.start_s, airing.filter, airing.program or 0))
        if found and staging and is_decoded:
            found = _recorded(path, found, staging)
    except (OSError, av.FFmpegError) as error:
        raise StbfilterError(f"cannot record from {path}: {error.strerror}") from error
    wanted = sum(PRESENT[name] for name in filters.descriptors)
    if wanted and not present & wanted:  # "no airing" would then mislead
        raise StbfilterError(
            f"{path} holds no video, only sound; look for a sound in it"
            if wanted & ALL_PRESENT
            else f"{path} has no sound to compare; look for a picture or a clip in it"
        )
    return found


class _CutFiles:
    """The files of one programme's cuts."""

    def __init__(self, staging: Staging | None) -> None:
        self._staging = staging
        self._paths: dict[int, Path] = {}
        self._followers: dict[int | None, int] = {}

    def append(self, piece: Piece) -> None:
        key = piece.cut.key
        if key not in self._paths and self._staging:
            self._paths[key] = self._staging.new_path(".ts")
            self._followers[piece.cut.follows] = key
        with self._paths[key].open("ab") as file:
            file.write(piece.data)

    def since(self, key: int | None) -> list[Path]:
        """A cut's file, and those that continue it."""
        paths = []
        while key is not None and key in self._paths:
            paths.append(self._paths[key])
            key = self._followers.get(key)
        return paths


def _recorded(path: Path, airings: list[ScannedAiring], staging: Staging) -> list[ScannedAiring]:
    """Record the padded airings, which are in order; those that then overlap share a file."""
    stretches: list[tuple[float, float]] = []
    indexes = []
    for airing in airings:
        start_s = airing.start_s - staging.padding.before_s
        end_s = airing.end_s + staging.padding.after_s
        if stretches and start_s <= stretches[-1][1]:
            start_s, earlier_end_s = stretches.pop()
            end_s = max(end_s, earlier_end_s)
        indexes.append(len(stretches))
        stretches.append((start_s, end_s))
    paths = copy_stretches(path, stretches, staging)
    return [replace(one, recording=paths[at]) for one, at in zip(airings, indexes, strict=True)]
