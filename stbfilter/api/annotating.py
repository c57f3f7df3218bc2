"""The head-end, from file to file."""

from os import PathLike
from pathlib import Path

from stbfilter.api.feedback import Feedback
lazy from stbfilter.headend.channel import annotate_file
lazy from stbfilter.headend.counts import HeadendCounts


def annotate(
    source: str | PathLike[str] | None,
    target: str | PathLike[str] | None,
    *,
    loop: bool = False,
    language: str | None = None,
    feedback: Feedback | None = None,
) -> HeadendCounts:
    """Copy a transport stream, adding its descriptors. None is standard input or output.

    `language`, such as "de", chooses among a programme's sound tracks.
    """
    source_path, target_path = (None if path is None else Path(path) for path in (source, target))
    is_measurable = source_path and source_path.is_file() and not loop
    size_bytes = source_path.stat().st_size if source_path and is_measurable else None
    with (feedback or Feedback()).progress("Annotating", size_bytes) as advance:
        return annotate_file(source_path, target_path, loop, advance, language)
