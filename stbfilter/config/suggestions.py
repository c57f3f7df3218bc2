"""The name that someone may have meant."""

from collections.abc import Collection
from difflib import get_close_matches

MAX_SUGGESTIONS = 20
"""The search for a near name is slow, and the first few make the point."""


def suggestion(name: str, known: Collection[str]) -> str:
    folded = {other.casefold(): other for other in known}
    nearest = get_close_matches(name.casefold(), folded, 1)
    return f"; did you mean '{folded[nearest[0]]}'?" if nearest else ""
