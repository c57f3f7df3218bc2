"""File names that are safe on any disk, a Windows share included, whatever text they come from."""

import re
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

MAX_NAME_BYTES = 130
"""With a number and an ending, within eCryptfs's 143 bytes, the lowest limit in common use."""
MAX_FIELD_BYTES = 50
SUFFIX = ".ts"

_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def safe_name(text: str, max_bytes: int = MAX_NAME_BYTES) -> str:
    """One part of a path, in the text's own script."""
    name = "".join(
        c if c.isprintable() and c not in '/\\:*?"<>|' else "_"
        for c in unicodedata.normalize("NFC", " ".join(text.split()))
    )
    # A leading dot hides a file, and a leading dash makes it look like an option.
    name = name.lstrip(".- ").encode()[:max_bytes].decode(errors="ignore").rstrip(". ")
    return f"_{name}"[:max_bytes] if _DEVICE.match(name) else name or "_"


def recording_stem(
    template: str, channel: str, filter: str, title: str | None, start: float
) -> str:
    """A relative path with no ending. Dates and times are the machine's local ones."""
    moment = datetime.fromtimestamp(start)
    texts = {"channel": channel, "filter": filter, "title": title or "untitled"}
    formats = {"date": "%Y-%m-%d", "time": "%H-%M-%S", "year": "%Y", "month": "%m", "day": "%d"}
    fields = {key: safe_name(text, MAX_FIELD_BYTES) for key, text in texts.items()}
    fields |= {key: moment.strftime(layout) for key, layout in formats.items()}
    parts = template.removesuffix(SUFFIX).format_map(fields).split("/")
    return "/".join(safe_name(part) for part in parts if part.strip(".")) or "_"


def create_new(folder: Path, stem: str, suffix: str = SUFFIX) -> tuple[BinaryIO, Path]:
    """Create stem.ts, or else stem-2.ts and so on, and the folders above it. Never overwrites."""
    (folder / stem).parent.mkdir(parents=True, exist_ok=True)
    path, number = folder / f"{stem}{suffix}", 1
    while True:
        try:
            return path.open("xb"), path
        except FileExistsError:
            number += 1
            path = folder / f"{stem}-{number}{suffix}"
