"""What the Python interface has to tell, on a terminal."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from stbfilter.api import Feedback
from stbfilter.cli.console import complain, progress
from stbfilter.errors import StbfilterError


class ConsoleFeedback(Feedback):
    """Shows progress, and names each bad file on standard error without stopping."""

    has_failed = False
    video_count = 0

    def failed(self, error: StbfilterError) -> None:
        self.has_failed = True
        complain(str(error))

    def skipped(self, error: StbfilterError) -> None:
        complain(str(error), "skipped")

    def progress(
        self, title: str, total: float | None
    ) -> AbstractContextManager[Callable[[float], None]]:
        return progress(title, total)

    def indexed(self, videos: int) -> None:
        self.video_count = videos
