"""When lost channels add up to a fault of the whole receiver."""

from collections import Counter
from collections.abc import Sequence

from stbfilter.status import WATCHED, ChannelStatus

GRACE_S = 10
"""A channel that has been lost for less may just be reconnecting."""
_FEWEST, _SHARE = 2, 0.25


def lost_channels_alarm(channels: Sequence[ChannelStatus], now: float) -> str | None:
    """An alarm if every channel is lost, or at least two and a quarter of them."""
    enabled = [channel for channel in channels if channel.config.enabled]
    lost = Counter(
        channel.state
        for channel in enabled
        if channel.state not in (*WATCHED, "starting") and abs(now - channel.since) >= GRACE_S
    )
    if not lost or lost.total() < min(len(enabled), max(_FEWEST, _SHARE * len(enabled))):
        return None
    causes = ", ".join(f"{state}: {count}" for state, count in lost.most_common())
    return (
        f"channels that are not watched: {lost.total()} of {len(enabled)} ({causes}); "
        "check the network and the source, or see each channel's remedy in the panel"
    )
