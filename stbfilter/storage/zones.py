"""Time zones and days. As a zone, None stands for the machine's own."""

import os
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from stbfilter.errors import UsageError


def time_zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except KeyError, ValueError, OSError:
        raise UsageError(
            f"the time zone '{name}' is unknown; use a name such as Europe/Rome or UTC"
        ) from None


def zone_name(zone: tzinfo | None) -> str:
    """Such as Europe/Rome, or CET where the machine does not name its zone."""
    if zone:
        return str(zone)
    setting = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    name = setting.lstrip(":").rpartition("zoneinfo/")[2]
    return f"{datetime.now().astimezone():%Z}" if name.startswith("/") else name


def day_of(unix_time: float, zone: tzinfo | None, edge_s: float = 0) -> date:
    """A day begins `edge_s` after midnight, by the clock on the wall."""
    day = datetime.fromtimestamp(unix_time, zone).date()
    return day if unix_time >= day_start(day, zone, edge_s) else day - timedelta(days=1)


def day_start(day: date, zone: tzinfo | None, edge_s: float = 0) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(seconds=edge_s)).timestamp()
