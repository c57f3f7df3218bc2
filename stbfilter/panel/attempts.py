"""The limit on guesses at the password."""

from collections import deque

WINDOW_S = 300
MAX_PER_ADDRESS = 5
MAX_IN_ALL = 50
"""Holds back a guesser who has many addresses, and bounds the memory and hashing spent on one."""


class Attempts:
    """An attempt counts from its start, so that many at once get no further than many in a row."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, str]] = deque()
        self._password_id = ""

    def concern(self, password_id: str) -> None:
        """Guesses at an old password do not count against a new one."""
        if password_id != self._password_id:
            self._password_id, self._recent = password_id, deque()

    def begin(self, address: str, now_s: float) -> float:
        """Count an attempt and return 0, or return the seconds until one is allowed."""
        while self._recent and self._recent[0][0] <= now_s - WINDOW_S:
            self._recent.popleft()
        own = [time_s for time_s, other in self._recent if other == address]
        if len(own) >= MAX_PER_ADDRESS:
            return own[0] + WINDOW_S - now_s
        if len(self._recent) >= MAX_IN_ALL:
            return self._recent[0][0] + WINDOW_S - now_s
        self._recent.append((now_s, address))
        return 0

    def succeeded(self, address: str) -> None:
        self._recent = deque(entry for entry in self._recent if entry[1] != address)
