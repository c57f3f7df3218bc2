"""The environment of the programs that a configuration names."""

import os

_FOR_SYSTEMD = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")


def child_environment() -> dict[str, str]:
    """Ours, without the means to speak to systemd in this service's name."""
    return {name: value for name, value in os.environ.items() if name not in _FOR_SYSTEMD}
