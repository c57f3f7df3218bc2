"""Telling systemd how a service is doing: sd_notify(3). Does nothing outside systemd."""

import asyncio
import logging
import os
import socket

log = logging.getLogger(__name__)


def notify(*assignments: str) -> None:
    """Send lines such as "READY=1", "RELOADING=1", "STOPPING=1" or "STATUS=text"."""
    path = os.environ.get("NOTIFY_SOCKET")
    if not path:
        return
    message = "\n".join(line.replace("\n", " ") for line in assignments).encode(errors="replace")
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.sendto(message, socket.MSG_DONTWAIT, "\0" + path[1:] if path[0] == "@" else path)
    except OSError as error:
        log.warning("cannot notify systemd: %s", error.strerror)


def watchdog_period_s() -> float | None:
    """How often to send "WATCHDOG=1", or None if nobody is watching this process."""
    limit_us = int(os.environ.get("WATCHDOG_USEC", 0))
    watched = int(os.environ.get("WATCHDOG_PID", os.getpid())) == os.getpid()
    return limit_us / 1e6 / 3 if limit_us and watched else None


async def feed_watchdog() -> None:
    """Show systemd, until cancelled, that the event loop still turns."""
    while period_s := watchdog_period_s():
        notify("WATCHDOG=1")
        await asyncio.sleep(period_s)
