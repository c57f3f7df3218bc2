"""The secrets of a channel: how they are hidden, and kept when what was shown is sent back.

A secret is kept only for the server that it was given for, so nobody can learn it by moving the
channel to a server of their own.
"""

import re
from collections.abc import Mapping

from stbfilter.config.channels import ChannelConfig
from stbfilter.panel.refusal import Refusal

HIDDEN = "…"

_PARTS = re.compile(
    r"(?P<scheme>[^:]*)://(?P<user>(?:[^/?#|]*@)?)(?P<host>\[[^\]]*\]|[^:/?#|]*)"
    r"(?P<port>[^/?#|]*)(?P<path>[^?#|]*)(?P<query>.*)",
    re.DOTALL,
)


def shown_address(channel: ChannelConfig) -> str:
    """With a mark wherever something is left out."""
    shown = channel.shown_address
    real, left = _PARTS.fullmatch(channel.url), _PARTS.fullmatch(shown)
    if real and left and real["user"] and not left["user"] and left["host"] != HIDDEN:
        return shown.replace("://", f"://{HIDDEN}@", 1)
    return shown


def shown_headers(channel: ChannelConfig) -> dict[str, str]:
    return dict.fromkeys(channel.headers or (), HIDDEN)


def whole_address(typed: str, channel: ChannelConfig | None) -> str:
    """The typed address, with each mark replaced by what it hides in the channel's."""
    address = typed = typed.strip()
    if channel and HIDDEN in typed:
        shown = shown_address(channel)
        if typed == shown:
            return channel.url
        if _is_same_server(channel.url, typed):
            real, old, new = (_parts(text) for text in (channel.url, shown, typed))
            new |= {
                part: real[part] for part in ("user", "path", "query") if new[part] == old[part]
            }
            if new["path"].startswith(f"/{HIDDEN}/"):
                folders = real["path"].rpartition("/")[0]
                new["path"] = folders + new["path"].removeprefix(f"/{HIDDEN}")
            address = "{scheme}://{user}{host}{port}{path}{query}".format_map(new)
    if HIDDEN in address:
        raise _retype("url", "the whole address")
    return address


def whole_headers(
    typed: Mapping[str, str] | None, address: str, channel: ChannelConfig | None
) -> dict[str, str] | None:
    """The same for the headers that go to `address`."""
    kept = {}
    if channel and channel.headers and _is_same_server(channel.url, address):
        kept = {name.lower(): value for name, value in channel.headers.items()}
    headers = {
        name: kept.get(name.lower(), value) if value == HIDDEN else value
        for name, value in (typed or {}).items()
    }
    for name, value in headers.items():
        if HIDDEN in value:
            raise _retype("headers", f"the whole value of {name}")
    return headers or None


def _parts(address: str) -> dict[str, str]:
    parts = _PARTS.fullmatch(address)
    return parts.groupdict() if parts else dict.fromkeys(_PARTS.groupindex, "")


def _is_same_server(address: str, other: str) -> bool:
    """The port may change, and encryption may be added."""
    old, new = _parts(address.lower()), _parts(other.lower())
    return old["host"] == new["host"] and new["scheme"] in (old["scheme"], f"{old['scheme']}s")


def _retype(field: str, what: str) -> Refusal:
    message = f"{HIDDEN} hides a secret, which is kept only for the same server; type {what}"
    return Refusal(422, message, field=field)
