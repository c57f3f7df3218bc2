"""Waits that grow while something keeps failing."""

from collections.abc import Iterator


def backoff_s(first_s: float, longest_s: float) -> Iterator[float]:
    """Endless waits, each twice the last, up to the longest."""
    wait_s = first_s
    while True:
        yield wait_s
        wait_s = min(2 * wait_s, longest_s)
