"""M3U channel lists."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stbfilter.errors import StbfilterError, UsageError
from stbfilter.net.address import parse_address
from stbfilter.net.headers import join_kodi_headers, merge_headers, split_kodi_headers

MAX_BYTES = 32_000_000
MAX_LINES = 400_000
MAX_LINE_LENGTH = 16_000
_MAX_NAME_LENGTH = 180

# The name follows the first comma that is outside an attribute's quotes.
_INFO = re.compile(r'#EXTINF:((?:="[^"]*+"|[^,])*+),?(.*)', re.I)
_ATTRIBUTE = re.compile(r'(?<![\w-])([\w-]{1,30})="([^"]*)"')
_OPTION = re.compile(r"#(?:EXTVLCOPT|KODIPROP):\s*([^=]*)=(.*)", re.I)
# As VLC's options and as attributes.
_HEADERS = {
    "user-agent": "User-Agent",
    "referrer": "Referer",
    "referer": "Referer",
    "origin": "Origin",
    "cookie": "Cookie",
}


class Entry(NamedTuple):
    """A channel, as a playlist gives it."""

    name: str
    """Unique in its playlist."""
    url: str
    """With its headers, in Kodi's form."""
    group: str = ""
    program: int | None = None

    @property
    def groups(self) -> list[str]:
        return [group.strip() for group in self.group.split(";") if group.strip()]


class Skipped(NamedTuple):
    """An entry that cannot be used."""

    line: int
    reason: str
    name: str = ""


class Playlist(NamedTuple):
    """All that an M3U file holds."""

    entries: list[Entry]
    skipped: list[Skipped]


@dataclass
class _Draft:
    """What the lines before an address say."""

    running_group: str
    """From #EXTGRP, which lasts until another, or a group-title."""
    line: int = 0
    name: str = ""
    own_group: str = ""
    program: int | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def take_info(self, text: str, line: int) -> None:
        info = _INFO.match(text)
        assert info is not None
        attributes = {key.lower(): value.strip() for key, value in _ATTRIBUTE.findall(info[1])}
        self.line = line
        self.name = (info[2].strip() or attributes.get("tvg-name", ""))[:_MAX_NAME_LENGTH]
        if group := attributes.get("group-title"):
            self.running_group, self.own_group = "", group
        for key, value in attributes.items():
            self._take_header(key, value)

    def take_directive(self, text: str) -> None:
        if text[:8].upper() == "#EXTGRP:":
            self.running_group = text[8:].strip()
        elif text[:9].upper() == "#EXTHTTP:":
            with contextlib.suppress(ValueError, AttributeError, RecursionError):
                self.headers |= {name: str(value) for name, value in json.loads(text[9:]).items()}
        elif option := _OPTION.match(text):
            key, value = option[1].strip().lower(), option[2].strip().strip('"')
            if key == "program" and re.fullmatch("[0-9]{1,5}", value):
                self.program = int(value) if 0 < int(value) <= 0xFFFF else None
            elif key.startswith("inputstream.") and key.endswith("_headers") and "licen" not in key:
                self.headers |= split_kodi_headers(f"|!{value}")[1]
            else:
                self._take_header(key, value)

    def entry(self, text: str) -> Entry:
        if self.headers and text.lower().startswith("http"):
            url, headers = split_kodi_headers(text)
            text = join_kodi_headers(url, merge_headers(self.headers, headers))
        return Entry(self.name, text, self.running_group or self.own_group, self.program)

    def without_address(self) -> Skipped:
        return Skipped(self.line, f"'{self.name}' has no address", self.name)

    def _take_header(self, key: str, value: str) -> None:
        if value and (name := _HEADERS.get(key.removeprefix("http-"))):
            self.headers[name] = value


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
    data = read_playlist_file(path)
    try:
        return parse_playlist(data, encoding)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def read_playlist_file(path: Path) -> bytes:
    """No more of it than `parse_playlist` needs. Raises UsageError."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the playlist {path}: {error.strerror}") from None


def parse_playlist(data: bytes, encoding: str = "utf-8") -> Playlist:
    """Raises UsageError if this is no channel list at all. A bad entry is only skipped."""
    playlist, names, seen = Playlist([], []), UniqueNames(), set[Entry]()
    draft = _Draft("")
    for number, line in enumerate(_lines(data, encoding), 1):
        if len(line) > MAX_LINE_LENGTH:
            playlist.skipped.append(Skipped(number, f"over {MAX_LINE_LENGTH:,} characters long"))
        elif line[:8].upper() == "#EXTINF:":
            if draft.line:
                playlist.skipped.append(draft.without_address())
                draft = _Draft(draft.running_group)
            draft.take_info(line, number)
        elif line.startswith("#"):
            draft.take_directive(line)
        elif line:
            entry, draft = draft.entry(line), _Draft(draft.running_group)
            if reason := _objection(entry, seen):
                playlist.skipped.append(Skipped(number, reason, entry.name))
            else:
                seen.add(entry)
                name = entry.name or str(parse_address(entry.url)).partition("://")[2]
                playlist.entries.append(entry._replace(name=names.take(name[:_MAX_NAME_LENGTH])))
    if draft.line:
        playlist.skipped.append(draft.without_address())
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
    except LookupError, ValueError:
        raise UsageError(f"the encoding '{encoding}' is unknown; {remedy}") from None
    if "\0" in text:
        raise UsageError(f"this is not {encoding} text; {remedy}")
    if text.lstrip("\ufeff \t\r\n").startswith(("<", "{")):
        raise UsageError(
            "this is a page, not a list of channels; check the address and the account"
        )
    if "#EXT-X-TARGETDURATION" in text or "#EXT-X-STREAM-INF" in text:
        raise UsageError("this is an HLS stream, not a list of channels")
    lines = re.split(r"\r\n|\r|\n", text, maxsplit=MAX_LINES)
    if len(lines) > MAX_LINES:
        raise UsageError(f"more than {MAX_LINES:,} lines, the limit for a playlist")
    # Playlists that were joined end to end have a byte-order mark at each join.
    return [line.lstrip("\ufeff").strip() for line in lines]


def _objection(entry: Entry, seen: set[Entry]) -> str | None:
    if entry in seen:
        return "the same name and address were listed before"
    try:
        parse_address(entry.url)
    except StbfilterError as error:
        return str(error)
    return None
