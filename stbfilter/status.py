"""How the receiver and its channels and filters are doing now, for whoever shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.filters import FilterConfig

WATCHED = ("watching", "analysing locally", "skimming")
"""The states in which filters are matched."""

Medium = Literal["picture", "sound", "detail"]
"""What a filter needs. A skimmed channel has pictures, but lacks the detail of brief ones."""
Lack = Literal[Medium, "detail and sound"]
"""What a watched channel may go without."""

Origin = Literal["config", "panel"]
"""Where a channel or filter was made. Those of the config file and its playlists are read-only."""


@dataclass(frozen=True, slots=True)
class ChannelStatus:
    """One channel, now. Counters run from the time that the channel was started."""

    config: ChannelConfig
    origin: Origin
    state: str
    """starting, watching, analysing locally, skimming, no signal, scrambled, no video,
    overloaded, failed or disabled."""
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
    radio: bool = False
    """It carries sound and no pictures."""
    recording: bool = False
    bit_rate_bps: float = 0.0
    received_bytes: int = 0
    s_frames: int = 0
    errors: Mapping[str, int] | None = None
    """A counter for each kind of damage, by a snake_case name. Local drops are one of them."""
    faults: Sequence[str] = ()
    """What it is in alarm for: black, frozen, silent, or "filter" while an alarm filter is on."""
    airings: Mapping[str, int] | None = None
    """Those that have ended, by filter. Past a bound on names, the rest are under ""."""


@dataclass(frozen=True, slots=True)
class FilterStatus:
    """One filter, now."""

    config: FilterConfig
    origin: Origin
    error: str | None = None
    """Why the example could not be loaded."""
    duration_s: float | None = None
    """The length of a clip, once it is loaded."""
    kept_s: tuple[float, float] | None = None
    """The part of the example's file that is matched."""
    has_sound: bool = False
    """Whether the example is also matched by its sound."""

    @property
    def needs(self) -> Medium | None:
        """What a channel must carry for the filter to watch it. None if either will do."""
        if not (self.config.clip or self.config.image):
            return "sound"
        if self.config.image:
            return "detail"
        return None if self.has_sound else "picture"


@dataclass(frozen=True, slots=True)
class HistoryStatus:
    """What the history holds, and what is being searched for in it."""

    size_bytes: int
    since: float | None
    """How far back it reaches, in Unix time. None while it is empty."""
    problem: str | None
    """Why nothing is being added to it."""
    progress: Mapping[str, float]
    """For each filter that is being searched for, the share that is done."""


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
