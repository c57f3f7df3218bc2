"""Stream addresses, in the forms that playlists, VLC and ffmpeg use."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from stbfilter.errors import UsageError
from stbfilter.net.headers import check_headers, merge_headers, split_kodi_headers

MAX_ADDRESS_CHARS = 2048
EXAMPLE = "udp://239.1.1.1:5000"

IpAddress = IPv4Address | IPv6Address

_ENDPOINT = re.compile(r"(?:\[(?P<v6>[^\]]*)\]|(?P<v4>[^:\[\]]*))(?::(?P<port>[^:]*))?")
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]{0,15})://(?P<rest>\S*)", re.IGNORECASE)
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d+)?")
_UDP_SCHEMES = ("udp", "rtp", "igmp")
_MAX_LATENCY_MS = 19_999


@dataclass(frozen=True, slots=True)
class UdpAddress:
    """A multicast group, or a unicast address to listen on or send to."""

    host: IpAddress
    port: int
    source: IpAddress | None = None
    """The only sender to accept."""
    rtp: bool = False
    """Matters only for sending: a receiver reads the framing from the bytes."""
    interface: str | None = None
    """From an IPv6 zone or ffmpeg's `localaddr` option."""
    ttl: int | None = None
    """From ffmpeg's `ttl` option."""

    @property
    def multicast(self) -> bool:
        return self.host.is_multicast

    def __str__(self) -> str:
        source = f"{_bracketed(self.source)}@" if self.source else ""
        return f"{'rtp' if self.rtp else 'udp'}://{source}{_bracketed(self.host)}:{self.port}"


@dataclass(frozen=True, slots=True, repr=False)
class HttpAddress:
    """A transport stream or HLS, as the answer will tell. `url` and `headers` are secret."""

    url: str
    headers: tuple[tuple[str, str], ...] = ()
    rendition: str | None = None
    """HLS: highest, lowest, or the most lines, as in 720p."""
    languages: frozenset[str] = frozenset()
    """HLS: every code of the wanted sound's language."""
    backlog: bool = False
    """HLS: start a few segments back, and take a stream that has ended."""

    def with_headers(self, headers: Mapping[str, str]) -> HttpAddress:
        return replace(self, headers=tuple(merge_headers(dict(self.headers), headers).items()))

    def __str__(self) -> str:
        return shown_url(self.url)

    __repr__ = __str__


@dataclass(frozen=True, slots=True, repr=False)
class RelayAddress:
    """RTSP, RTMP or SRT, which a relay process reads. `url` is secret."""

    url: str

    @property
    def scheme(self) -> str:
        return self.url.partition(":")[0]

    @property
    def endpoint(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or 0

    @property
    def options(self) -> dict[str, str]:
        """SRT's. A stream id may hold # and +, which here stand for themselves."""
        return dict(parse_qsl(self.url.partition("?")[2].replace("+", "%2B")))

    @property
    def listens(self) -> bool:
        default = "caller" if self.endpoint[0] else "listener"
        return self.scheme == "srt" and self.options.get("mode", default) == "listener"

    @property
    def latency_ms(self) -> int:
        """FFmpeg's addresses give microseconds, and all others milliseconds."""
        latency = int(self.options.get("latency", 0))
        return min(latency // 1000 if latency > _MAX_LATENCY_MS else latency, _MAX_LATENCY_MS)

    def __str__(self) -> str:
        return shown_url(self.url)

    __repr__ = __str__


@dataclass(frozen=True, slots=True, repr=False)
class CommandAddress:
    """A program that writes a transport stream. No text parses to one, and arguments are secret."""

    arguments: tuple[str, ...]
    folder: Path

    def __str__(self) -> str:
        return f"the program {Path(self.arguments[0]).name}"

    __repr__ = __str__


Address = UdpAddress | HttpAddress | RelayAddress | CommandAddress


def parse_address(text: str) -> Address:
    """Read an address, or raise UsageError. `str()` of the result is safe to show."""
    text = text.strip()
    if len(text) > MAX_ADDRESS_CHARS:
        raise UsageError(f"the address is longer than {MAX_ADDRESS_CHARS} characters")
    if not text.isprintable():
        raise UsageError("the address has an invisible character in it; type it again")
    scheme, separator, rest = text.partition("://")
    scheme = scheme.lower()
    if separator and scheme in SCHEMES:
        return SCHEMES[scheme](scheme, rest)
    problem = f"{scheme}:// is not supported" if _URL.match(text) else "not a stream address"
    raise UsageError(f"{problem}; use one of {', '.join(SCHEMES)}, as in {EXAMPLE}")


def shown_url(url: str) -> str:
    """One address, which may hold spaces, with … for every part that may be a secret."""
    return redact(url.strip().replace(" ", "%20"))


def redact(text: str) -> str:
    """The text, with every part of a URL that may hold a secret left out.

    IPTV servers take passwords as the user part, in the query, and as folders of the path.
    """
    return _URL.sub(_redact_url, text)


def _redact_url(match: re.Match[str]) -> str:
    if match["scheme"].lower() in _UDP_SCHEMES:
        return match[0]
    located, *query = re.split(r"[?#|]", match["rest"], maxsplit=1)
    authority, *path = located.split("/")
    host = authority.rpartition("@")[2]
    if "@" in match["rest"] and not _HOST.fullmatch(host):
        return f"{match['scheme']}://…"  # The password holds an unescaped "/", "?" or "#".
    shown = [host, "…", path[-1]] if len(path) > 1 else [host, *path]
    if path and match["scheme"].lower().startswith(("rtmp", "rtsp")):
        shown = [host, "…"]  # It ends in a stream key, or in a camera's password.
    return f"{match['scheme']}://{'/'.join(shown)}{'?…' if query else ''}"


def _parse_http(scheme: str, rest: str) -> HttpAddress:
    url, headers = split_kodi_headers(f"{scheme}://{rest}")
    check_headers(headers)
    _check_host(url)
    if urlsplit(url).path.lower().endswith(".mpd"):
        raise UsageError("the address names a DASH playlist; give that of HLS (.m3u8) instead")
    return HttpAddress(url, tuple(headers.items()))


def _parse_relayed(scheme: str, rest: str) -> RelayAddress:
    url, _ = split_kodi_headers(f"{scheme}://{rest}")
    _check_host(url)
    return RelayAddress(url)


def _parse_srt(scheme: str, rest: str) -> RelayAddress:
    address = RelayAddress(f"{scheme}://{rest}")
    _check_host(f"{scheme}://0.0.0.0{rest}" if rest.startswith(":") else address.url)
    options = address.options
    if not address.endpoint[1]:
        raise UsageError("the address has no port; add one, as in srt://192.0.2.1:9000")
    if options.get("mode", "caller") not in ("caller", "listener"):
        raise UsageError("the SRT mode must be caller or listener")
    if not re.fullmatch(r"[0-9]{1,9}", options.get("latency", "0")):
        raise UsageError("the SRT latency must be a number of milliseconds")
    if "passphrase" in options and not 10 <= len(options["passphrase"].encode()) < 80:
        raise UsageError("an SRT passphrase must have 10 to 79 characters")
    if len(options.get("streamid", "").encode()) > 512:
        raise UsageError("an SRT streamid must have at most 512 characters")
    return address


def _check_host(url: str) -> None:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and " " not in parts.netloc:
            return
    except ValueError:
        pass
    raise UsageError(
        f"the address has no valid host and port; write it as {url.partition(':')[0]}://host:port"
        "/path, with any / ? # in a password as %2F %3F %23"
    )


def _parse_udp(scheme: str, text: str) -> UdpAddress:
    located, _, query = text.partition("?")
    options = dict(parse_qsl(query))
    sender, _, endpoint = located.rstrip("/").rpartition("@")
    host, zone, port = _parse_endpoint(endpoint)
    if not port:
        raise UsageError(f"the address has no port; add one, as in {EXAMPLE}")
    source = _parse_source(sender or options.get("sources") or options.get("source") or "")
    if host is None:
        host = ip_address("::" if source and source.version == 6 else "0.0.0.0")
    if source and source.version != host.version:
        raise UsageError("the source and the group must both be IPv4 or both be IPv6")
    ttl = _parse_number(options["ttl"], "TTL", 255) if "ttl" in options else None
    interface = zone or options.get("localaddr")
    rtp = scheme == "rtp"
    return UdpAddress(host, _parse_number(port, "port", 65535), source, rtp, interface, ttl)


def _parse_source(text: str) -> IpAddress | None:
    if "," in text:
        raise UsageError("the address names several sources; give one, or none to accept all")
    unbracketed_v6 = text.count(":") > 1 and "[" not in text
    source, _, _ = _parse_endpoint(f"[{text}]" if unbracketed_v6 else text)
    if source and source.is_multicast:
        raise UsageError(f"the source {source} is a multicast group; write source@group:port")
    return None if source is None or source.is_unspecified else source


def _parse_endpoint(text: str) -> tuple[IpAddress | None, str, str | None]:
    """The IP address, IPv6 zone and port of `host:port`, each of which may be absent."""
    match = _ENDPOINT.fullmatch(text)
    if not match:
        raise UsageError("expected one host and port; IPv6 goes in brackets: udp://[ff15::1]:5000")
    host, _, zone = (match["v6"] or match["v4"] or "").replace("%25", "%").partition("%")
    if not host:
        return None, "", match["port"]
    try:
        return ip_address("127.0.0.1" if host.lower() == "localhost" else host), zone, match["port"]
    except ValueError:
        raise UsageError(
            f"{host!r} is not an IP address; write it in numbers with no leading zeros, "
            f"as in {EXAMPLE}"
        ) from None


def _parse_number(text: str, name: str, highest: int) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= highest):
        raise UsageError(f"the {name} must be a number from 1 to {highest}")
    return int(text)


def _bracketed(host: IpAddress) -> str:
    return f"[{host}]" if host.version == 6 else str(host)


SCHEMES: dict[str, Callable[[str, str], Address]] = {
    **dict.fromkeys(_UDP_SCHEMES, _parse_udp),
    **dict.fromkeys(("http", "https"), _parse_http),
    **dict.fromkeys(("rtsp", "rtsps", "rtmp", "rtmps"), _parse_relayed),
    "srt": _parse_srt,
}
"""Every kind of address that the receiver, the head-end and `inspect` take."""
