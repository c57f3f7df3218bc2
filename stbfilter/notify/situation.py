"""What is so at present, as opposed to the notices that tell of changes."""

from dataclasses import dataclass, field

STORAGE_ALARMS = ("database", "recordings", "slow disk", "limits", "recovery")
"""The sources whose alarms are about storage."""


@dataclass
class Situation:
    """The receiver's state, as destinations have been told it."""

    channels: list[str] | None = None
    """This and `filters` are None until the receiver has set them up."""
    filters: list[str] | None = None
    causes: dict[str, str | None] = field(default_factory=dict)
    """By channel: why it is not watched, or None if it is. Absent while it starts."""
    airing: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The filter and the channel of each open event."""
    alarms: dict[str, str] = field(default_factory=dict)
    picture: str | None = None
    """A link to the picture of the latest event that the broker was told of."""
