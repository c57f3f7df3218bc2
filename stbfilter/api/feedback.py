"""How a long call tells its caller what is going on."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from stbfilter.errors import StbfilterError
from stbfilter.scan.airing import ScannedAiring


class Feedback:
    """Subclass it to show progress, to take results as they come, or to go on past bad files."""

    def failed(self, error: StbfilterError) -> None:
        """A source or an example cannot be used. If this returns, the others still are."""
        raise error

    def skipped(self, error: StbfilterError) -> None:
        """A file of a folder was passed over, and that is no failure."""
        warnings.warn(str(error), stacklevel=2)

    def progress(
        self, title: str, total: float | None
    ) -> AbstractContextManager[Callable[[float], None]]:
        """Spans a stage of the work, and gives a function that is told of each further amount."""
        return nullcontext(lambda amount: None)

    def scanned(self, source: Path, airings: list[ScannedAiring]) -> None:
        """A scan is done with this file."""

    def indexed(self, videos: int) -> None:
        """A search will look through this many videos."""
