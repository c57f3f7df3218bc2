"""Names of channels and filters."""

import unicodedata

MAX_NAME_LENGTH = 200


def tidy_name(text: str) -> str:
    """One spelling for names that look the same, so that a filter finds its channel."""
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded_name(name: str) -> str:
    """The same for names that differ only in case and spaces."""
    return tidy_name(name).replace(" ", "").casefold()
