"""Waits that grow while something keeps failing."""

from collections.abc import Iterator


def backoff_s(first_s: float, longest_s: float) -> Iterator[float]:
    """Endless waits, each twice the last, up to the longest."""
    wait_s = first_s
    while True:
        yield wait_s
        wait_s = min(2 * wait_s, longest_s)


class Restarts:
    """The waits before something that failed starts again. A long life makes them short again."""

    def __init__(self, first_s: float, longest_s: float, steady_s: float = 60) -> None:
        self._range_s, self._steady_s = (first_s, longest_s), steady_s
        self._waits_s = backoff_s(*self._range_s)

    def wait_s(self, lived_s: float) -> float:
        if lived_s > self._steady_s:
            self._waits_s = backoff_s(*self._range_s)
        return next(self._waits_s)
