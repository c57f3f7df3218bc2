"""What the panel sees of the daemon, and how it steers it.

Every method is called on the event loop and must not block it. Events and recordings are not
here: the panel reads those from the database.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from stbfilter.config.receiver import ChannelConfig, Config, FilterConfig

WATCHED = ("watching", "analysing locally")
"""The states in which filters are matched."""

Result = TypeVar("Result")
Origin = Literal["config", "panel"]
"""Where a channel or filter was made. Those of the config file and its playlists are read-only."""


@dataclass(frozen=True, slots=True)
class ChannelStatus:
    """One channel, now. Counters run from the time that the channel was started."""

    config: ChannelConfig
    origin: Origin
    state: str
    """starting, watching, analysing locally, no signal, scrambled, no video, overloaded, failed
    or disabled."""
    since: float
    """When the state began, in Unix time."""
    cause: str = ""
    """Why the channel is not watched; empty while it is."""
    remedy: str = ""
    interface: str | None = None
    """The interface on which the group was joined."""
    service: str | None = None
    """The service name, from the SDT."""
    programme_title: str | None = None
    """What is on now, from the EIT."""
    recording: bool = False
    bit_rate_bps: float = 0.0
    received_bytes: int = 0
    s_frames: int = 0
    errors: Mapping[str, int] | None = None
    """A counter for each kind of damage, by a snake_case name. Local drops are one of them."""


@dataclass(frozen=True, slots=True)
class FilterStatus:
    config: FilterConfig
    origin: Origin
    error: str | None = None
    """Why the example could not be loaded."""
    duration_s: float | None = None
    """The length of a clip, once it is loaded."""


@dataclass(frozen=True, slots=True)
class Figures:
    """What only the daemon knows of itself. The panel measures CPU, memory and disk."""

    distances_computed: int
    distances_exhaustive: int
    """How many would have been computed with no bounds and no index."""
    look_back_bytes: int
    alarms: Sequence[str] = ()
    """Present faults of the whole daemon, such as a full disk, each with its remedy."""


@dataclass(frozen=True, slots=True)
class Change:
    """Something to show at once. It is announced after it has been committed to the database."""

    topic: Literal["event", "recording", "channel", "filter", "alarm"]
    key: int | str | None = None
    """The id of an event or recording, or the name of a channel or filter; None for several."""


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

    def recent_stream(self, channel: str, seconds: float) -> bytes:
        """About the last `seconds` of a channel as a recording would hold them.

        That is PAT, PMT and then packets from a random-access picture on; empty if there are none.
        """

    async def run_job(self, limit_s: int, job: Callable[..., Result], *arguments: Any) -> Result:
        """`job(*arguments)` in a process of its own, at low priority and with limited memory.

        Raises StbfilterError if the job does, and if it crashes or outlasts the limit.
        """

    def figures(self) -> Figures: ...

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Call `listener` on the event loop at each change. Returns the function to stop that."""
