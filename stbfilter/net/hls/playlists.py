"""What HLS playlists say: which rendition to take, and which segments it has."""

import contextlib
import math
from collections.abc import Iterator
from datetime import UTC
from typing import Any, NamedTuple

import m3u8

from stbfilter.errors import StbfilterError, UsageError
from stbfilter.net.address import HttpAddress
from stbfilter.net.input import ProtectedError
from stbfilter.net.languages import language_codes
from stbfilter.net.urls import resolve
from stbfilter.net.web import ByteRange

MAX_PLAYLIST_BYTES = 8_000_000
DEFAULT_MOST_LINES = 1080
_SHORTEST_TARGET_S, _LONGEST_TARGET_S = 1, 60
_SOUND_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "mp3")
_IV_BYTES = 16

_Fields = dict[str, Any]


class Resource(NamedTuple):
    """Something to fetch. The addresses are as the playlist gives them."""

    uri: str
    part: ByteRange | None
    key_uri: str | None
    iv: bytes


class Segment(NamedTuple):
    """A few seconds of one rendition."""

    sequence: int
    media: Resource
    init: Resource | None
    duration_s: float
    utc_s: float | None
    discontinuous: bool
    absent: bool
    """The playlist says that there is a gap here."""


class MediaPlaylist(NamedTuple):
    """The segments that one rendition has just now."""

    segments: list[Segment]
    target_s: float
    ended: bool


def choose_renditions(url: str, data: bytes, wanted: HttpAddress) -> tuple[str, str | None] | None:
    """The playlists of the video and of its sound, if separate. None if this is no master."""
    if b"#EXT-X-STREAM-INF" not in data:
        return None
    with _reading():
        master = m3u8.parse(data.decode("utf-8-sig"))
        variant = _choose_variant(master["playlists"], wanted.rendition)
        group = variant["stream_info"].get("audio")
        sounds = [m for m in master["media"] if m["type"] == "AUDIO" and m["group_id"] == group]
        sound = max(sounds, key=lambda one: _rank_sound(one, wanted.languages), default=_Fields())
        is_separate = sound.get("uri", variant["uri"]) != variant["uri"]
        if is_separate and _is_only_sound(variant["stream_info"]):
            return resolve(url, sound["uri"]), None
        return resolve(url, variant["uri"]), resolve(url, sound["uri"]) if is_separate else None


def parse_media_playlist(data: bytes) -> MediaPlaylist:
    with _reading():
        listed = m3u8.parse(data.decode("utf-8-sig"))
        if "targetduration" not in listed and b"#EXTINF" in data:
            raise StbfilterError(
                "the address is a playlist of channels, not one stream; put it under 'playlists'"
            )
        target_s = min(max(listed["targetduration"], _SHORTEST_TARGET_S), _LONGEST_TARGET_S)
        return MediaPlaylist(list(_segments(listed)), target_s, listed["is_endlist"])


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        raise StbfilterError(
            "the HLS playlist is empty or malformed; check that the stream plays elsewhere"
        ) from None


def _choose_variant(variants: list[_Fields], rendition: str | None) -> _Fields:
    def size(variant: _Fields) -> tuple[int, int]:
        info = variant["stream_info"]
        lines = info.get("resolution", "0").strip('"').lower().rpartition("x")[2]
        return int(lines), info.get("bandwidth", 0)

    shown = [one for one in variants if not _is_only_sound(one["stream_info"])] or variants
    shown = [one for one in shown if size(one)[0]] or shown
    named = {None: DEFAULT_MOST_LINES, "highest": math.inf, "lowest": -1}
    most_lines = named[rendition] if rendition in named else int(str(rendition).rstrip("p"))
    fitting = [one for one in shown if size(one)[0] <= most_lines]
    return max(fitting, key=size) if fitting else min(shown, key=size)


def _is_only_sound(info: _Fields) -> bool:
    codecs = info.get("codecs", "").lower().split(",")
    return "resolution" not in info and all(c.strip().startswith(_SOUND_CODECS) for c in codecs)


def _rank_sound(sound: _Fields, languages: frozenset[str]) -> tuple[bool, ...]:
    is_wanted = False
    with contextlib.suppress(UsageError):
        is_wanted = bool(languages and languages & language_codes(sound.get("language", "")))
    is_main = "describes-video" not in sound.get("characteristics", "")
    return is_wanted, is_main, sound.get("default") == "YES"


def _segments(listed: _Fields) -> Iterator[Segment]:
    next_byte = 0
    whole = (one for one in listed["segments"] if "uri" in one)  # The last may still be growing.
    for sequence, one in enumerate(whole, listed["media_sequence"] or 0):
        part = _byte_range(one.get("byterange"), next_byte)
        next_byte = part.start + part.size if part else 0
        key_uri, iv = _encryption(one.get("key"), sequence)
        init = None
        if section := one.get("init_section"):
            init = Resource(section["uri"], _byte_range(section.get("byterange"), 0), key_uri, iv)
        if not 0 <= one["duration"] < math.inf:
            raise ValueError
        utc = one.get("current_program_date_time")
        yield Segment(
            sequence,
            Resource(one["uri"], part, key_uri, iv),
            init,
            one["duration"],
            utc.replace(tzinfo=utc.tzinfo or UTC).timestamp() if utc else None,
            one["discontinuity"],
            bool(one["gap_tag"]),
        )


def _byte_range(text: str | None, next_byte: int) -> ByteRange | None:
    if not text:
        return None
    size, _, start = text.partition("@")
    return ByteRange(int(start or next_byte), int(size))


def _encryption(key: _Fields | None, sequence: int) -> tuple[str | None, bytes]:
    """The key's address and the initialisation vector (RFC 8216, 5.2)."""
    if not key or key["method"] == "NONE":
        return None, b""
    if key["method"] != "AES-128" or key.get("keyformat", "identity") != "identity":
        raise ProtectedError(
            "the stream is protected by DRM or SAMPLE-AES; ask the provider for one without it"
        )
    return key["uri"], (int(key["iv"], 16) if "iv" in key else sequence).to_bytes(_IV_BYTES)
