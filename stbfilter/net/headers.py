"""The HTTP headers that a user or a playlist gives for a stream."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlencode

from stbfilter.errors import UsageError

MAX_HEADERS, MAX_HEADER_CHARS = 32, 4096

_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_OURS = {"range", "connection", "content-length", "transfer-encoding", "accept-encoding"}
_KODI_SWITCHES = {"seekable", "verifypeer", "connection-timeout", "noshout", "auth", "host"}
_PUBLIC = {"user-agent", "referer", "origin", "accept", "accept-language"}
# Signed addresses may hold a bar too, so it must be followed by the name of a header.
_KODI_BAR = re.compile(
    r"\|(?=(?:[^|]*&)?(?:(?:!|x-|accept)[\w-]*|user-agent|referr?er|origin|cookie|authorization|"
    + "|".join(sorted(_KODI_SWITCHES))
    + ")=)",
    re.IGNORECASE,
)


def check_headers(headers: Mapping[str, str]) -> None:
    """Raises UsageError, which never quotes a value."""
    if len(headers) > MAX_HEADERS:
        raise UsageError(f"there are more than {MAX_HEADERS} headers")
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise UsageError("a header's name must be letters, digits and dashes, like User-Agent")
        if name.lower() in _OURS:
            raise UsageError(f"the header {name} is set by stbfilter itself; leave it out")
        if len(value) > MAX_HEADER_CHARS or not value.isprintable():
            raise UsageError(
                f"the header {name} must be one line of at most {MAX_HEADER_CHARS} characters"
            )


def split_kodi_headers(text: str) -> tuple[str, dict[str, str]]:
    """The address and the headers in Kodi's form, `address|Name=value&Name=value`."""
    url, *options = _KODI_BAR.split(text, maxsplit=1)
    headers = {}
    for option in re.split("[&|]", options[0]) if options else ():
        name, _, value = option.removeprefix("!").partition("=")
        if name and name.lower() not in _OURS | _KODI_SWITCHES:
            headers["Referer" if name.lower() == "referrer" else name] = unquote(value).strip('"')
    return url, headers


def merge_headers(*layers: Mapping[str, str]) -> dict[str, str]:
    """Later ones win, whatever the case of their names."""
    return dict({name.lower(): (name, one[name]) for one in layers for name in one}.values())


def public_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Those that may follow a stream to another host. Any other may be a key."""
    return {name: value for name, value in headers.items() if name.lower() in _PUBLIC}


def join_kodi_headers(url: str, headers: Mapping[str, str]) -> str:
    """The inverse of `split_kodi_headers`."""
    options = urlencode(headers, errors="replace", quote_via=quote)
    bar = "|" if _KODI_BAR.match(f"|{options}") else "|!"  # Kodi's mark for a header of any name
    return url + bar + options if headers else url
