"""The environment of the programs that a configuration names."""

import os

_FOR_SYSTEMD = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")


def child_environment(*withheld: str) -> dict[str, str]:
    """Ours, without these variables or the means to speak to systemd in this service's name."""
    hidden = {*_FOR_SYSTEMD, *withheld}
    return {name: value for name, value in os.environ.items() if name not in hidden}
