"""What the panel sees of the daemon, and how it steers it.

Every method is called on the event loop and must not block it. Events and recordings are not
here: the panel reads those from the database.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.config.receiver import Config
from stbfilter.status import Change, ChannelStatus, Figures, FilterStatus, HistoryStatus


class Control(Protocol):
    """The daemon, as the panel knows it."""

    @property
    def config(self) -> Config:
        """The configuration in force."""

    def channels(self) -> Sequence[ChannelStatus]:
        """Every channel, disabled ones too. Takes a few milliseconds for 500."""

    def filters(self) -> Mapping[str, FilterStatus]:
        """Every filter by name, disabled and failed ones too. Not built anew for each call."""

    async def put_channels(self, channels: Sequence[ChannelConfig]) -> None:
        """Start the panel's channels, replacing any of the same name. They are already stored."""

    async def remove_channel(self, name: str) -> None:
        """Stop one of the panel's channels."""

    async def put_filters(self, filters: Sequence[FilterConfig]) -> None:
        """Use the panel's filters, replacing any of the same name, and return once they match.

        They are already stored, and their examples are already in `config.cache_dir`.
        """

    async def remove_filter(self, name: str) -> None:
        """Stop using one of the panel's filters."""

    def stop_recording(self, channel: str, recording_id: int) -> bool:
        """End a recording within a moment, and keep it. False if it is not being written."""

    def recent_stream(self, channel: str, seconds: float) -> bytes:
        """About the last `seconds` of a channel as a recording would hold them.

        That is PAT, PMT and then packets from a random-access picture on; empty if there are none.
        """

    def stream_around(self, channel: str, utc_s: float) -> tuple[bytes, float] | None:
        """A short stream of that kind, and how far into it that moment lies, while it is held."""

    async def run_job[Result](
        self, limit_s: int, job: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`job(*arguments)` in a process of its own, at low priority and with limited memory.

        Raises StbfilterError if the job does, and if it crashes or outlasts the limit.
        """

    def figures(self) -> Figures: ...

    def history(self) -> HistoryStatus: ...

    async def flush_history(self) -> None:
        """Write the last minute too, so that a search finds it."""

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Call `listener` on the event loop at each change. Returns the function to stop that."""
