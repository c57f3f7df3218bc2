"""Copies of a video, and stretches of it, in a folder."""

import math
from os import PathLike
from pathlib import Path
from typing import cast

lazy from platformdirs import user_cache_path

from stbfilter.api.feedback import Feedback
from stbfilter.errors import StbfilterError, UsageError
lazy from stbfilter.config.folders import MAX_SOURCES, list_folder
lazy from stbfilter.engine.examples import ClipExample
lazy from stbfilter.filtering.measure import Sensitivity
lazy from stbfilter.media.cache import ExampleCache
lazy from stbfilter.media.examples import load_example
lazy from stbfilter.media.kinds import ExampleSpec
lazy from stbfilter.media.spots import stated_length_s
lazy from stbfilter.search import query
lazy from stbfilter.search.index import Index
lazy from stbfilter.search.plot import draw
lazy from stbfilter.search.query import Match

PLOT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".pdf": "PDF"}


def search(
    video: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    sensitivity: Sensitivity = "normal",
    plot: str | PathLike[str] | None = None,
    feedback: Feedback | None = None,
) -> list[Match]:
    """Copies first, then the videos that share the most. `plot` names a picture of the best."""
    video, folder, feedback = Path(video), Path(folder), feedback or Feedback()
    if plot and Path(plot).suffix.lower() not in PLOT_FORMATS:
        raise UsageError(f"cannot draw {plot}; end its name in one of {', '.join(PLOT_FORMATS)}")
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; name the one that holds the videos")
    cache_dir = user_cache_path("stbfilter")
    whole = ExampleSpec("clip", video, in_s=0, out_s=math.inf)
    with feedback.progress(f"Describing {video.name}", stated_length_s(whole) or None) as advance:
        example = cast(ClipExample, load_example(whole, cache_dir, advance))
    ExampleCache(cache_dir).prune()
    index, listing = Index(folder, cache_dir), list_folder(folder, "clip", MAX_SOURCES)
    for error in listing.errors:
        feedback.skipped(error)
    with feedback.progress("Indexing", len(listing.files)) as advance:

        def done(error: StbfilterError | None) -> None:
            if error:
                feedback.skipped(error)
            advance(1)

        index.update([folder / file for file in listing.files], done)
    feedback.indexed(len(index.videos))
    matches = [m for m in query.search(example, index, sensitivity) if not m.video.samefile(video)]
    if matches and plot:
        draw(Path(plot), PLOT_FORMATS[Path(plot).suffix.lower()], example, matches, index)
    return matches
