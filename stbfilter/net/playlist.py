"""M3U channel lists."""

import re
from pathlib import Path
from typing import NamedTuple

from stbfilter.errors import StbfilterError, UsageError
from stbfilter.net.address import parse_address

MAX_BYTES = 32_000_000
MAX_LINES = 400_000
MAX_LINE_LENGTH = 16_000
_MAX_NAME_LENGTH = 180

# The name follows the first comma that is outside an attribute's quotes.
_INFO = re.compile(r'#EXTINF:((?:="[^"]*+"|[^,])*+),?(.*)', re.I)
_ATTRIBUTE = re.compile(r'(tvg-name|group-title)="([^"]*)"', re.I)
_PROGRAM = re.compile(r"#EXTVLCOPT:\s*program=(\d{1,5})$", re.I)


class Entry(NamedTuple):
    name: str
    """Unique in its playlist."""
    url: str
    group: str = ""
    program: int | None = None


class Skipped(NamedTuple):
    line: int
    reason: str


class Playlist(NamedTuple):
    entries: list[Entry]
    skipped: list[Skipped]


class UniqueNames:
    """Hands out News, then News (2), News (3) and so on."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted} ({self._uses[wanted]})"
        self._uses[name] = 1
        return name


def read_playlist(path: Path, encoding: str = "utf-8") -> Playlist:
    try:
        with path.open("rb") as file:
            return parse_playlist(file.read(MAX_BYTES + 1), encoding)
    except OSError as error:
        raise UsageError(f"cannot read the playlist {path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def parse_playlist(data: bytes, encoding: str = "utf-8") -> Playlist:
    """Raises UsageError if this is no channel list at all. A bad entry is only skipped."""
    playlist, names, seen = Playlist([], []), UniqueNames(), set[Entry]()
    pending, pending_line = Entry("", ""), 0
    for number, line in enumerate(_lines(data, encoding), 1):
        if len(line) > MAX_LINE_LENGTH:
            playlist.skipped.append(Skipped(number, f"over {MAX_LINE_LENGTH:,} characters long"))
        elif line[:8].upper() == "#EXTINF:":
            if pending_line:
                playlist.skipped.append(_without_address(pending, pending_line))
                pending = Entry("", "")
            pending, pending_line = _with_info(pending, line), number
        elif line.startswith("#"):
            pending = _with_directive(pending, line)
        elif line:
            entry = pending._replace(url=line)
            pending, pending_line = Entry("", ""), 0
            if reason := _objection(entry, seen):
                playlist.skipped.append(Skipped(number, reason))
            else:
                seen.add(entry)
                name = entry.name or str(parse_address(line)).partition("://")[2]
                playlist.entries.append(entry._replace(name=names.take(name[:_MAX_NAME_LENGTH])))
    if pending_line:
        playlist.skipped.append(_without_address(pending, pending_line))
    return playlist


def _lines(data: bytes, encoding: str) -> list[str]:
    if len(data) > MAX_BYTES:
        raise UsageError(f"larger than {MAX_BYTES // 10**6} MB, the limit for a playlist")
    remedy = "save the playlist as UTF-8, or set its encoding, such as cp1250, gbk or utf-16"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {line} is not {encoding} text; {remedy}") from None
    except (LookupError, ValueError):
        raise UsageError(f"the encoding '{encoding}' is unknown; {remedy}") from None
    if "\0" in text:
        raise UsageError(f"this is not {encoding} text; {remedy}")
    if "#EXT-X-TARGETDURATION" in text or "#EXT-X-STREAM-INF" in text:
        raise UsageError("this is an HLS stream, not a list of channels")
    lines = re.split(r"\r\n|\r|\n", text, maxsplit=MAX_LINES)
    if len(lines) > MAX_LINES:
        raise UsageError(f"more than {MAX_LINES:,} lines, the limit for a playlist")
    # Playlists that were joined end to end have a byte-order mark at each join.
    return [line.lstrip("\ufeff").strip() for line in lines]


def _with_info(entry: Entry, line: str) -> Entry:
    info = _INFO.match(line)
    assert info is not None
    attributes = {key.lower(): value.strip() for key, value in _ATTRIBUTE.findall(info[1])}
    return entry._replace(
        name=info[2].strip() or attributes.get("tvg-name", ""),
        group=attributes.get("group-title", entry.group),
    )


def _with_directive(entry: Entry, line: str) -> Entry:
    if line[:8].upper() == "#EXTGRP:":
        return entry._replace(group=line[8:].strip())
    if (program := _PROGRAM.match(line)) and 0 < int(program[1]) <= 0xFFFF:
        return entry._replace(program=int(program[1]))
    return entry


def _without_address(entry: Entry, line: int) -> Skipped:
    return Skipped(line, f"'{entry.name[:_MAX_NAME_LENGTH]}' has no address")


def _objection(entry: Entry, seen: set[Entry]) -> str | None:
    if entry in seen:
        return "the same name and address were listed before"
    try:
        parse_address(entry.url)
    except StbfilterError as error:
        return str(error)
    return None
