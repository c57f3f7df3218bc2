"""Telling an address that was signed anew from the address of another stream."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from stbfilter.net.address import HttpAddress

_SIGNING_KEY = re.compile(
    r".*(token|sig|expir|auth|hash|hmac|md5|nonce|policy|session|ticket|valid).*"
    r"|x-amz-.*|key-pair-id|hdn(ts|ea|tl)|e|st|ts|exp|(start|end)time",
    re.IGNORECASE,
)
_DATED_FOLDER = re.compile(r"\b(exp|expires|token|hmac|sig)=|^[12]\d{9}$", re.IGNORECASE)
_SHORTEST_DIGEST = 20


def unsigned(address: HttpAddress) -> object:
    """What names the stream, without what grants access. A doubtful part names the stream."""
    parts = urlsplit(address.url)
    *folders, file = parts.path.split("/")
    dated = [at for at, folder in enumerate(folders) if _DATED_FOLDER.search(folder)]
    # A bare number is an expiry time only beside its digest, as nginx's secure links have it.
    for at in dated:
        beside = range(max(at - 1, 0), min(at + 2, len(folders)))
        digests = [other for other in beside if len(folders[other]) >= _SHORTEST_DIGEST]
        if not folders[at].isdecimal():
            folders[at] = ""
        elif digests:
            folders[at] = folders[digests[0]] = ""
    query = [pair for pair in parse_qsl(parts.query, True) if not _SIGNING_KEY.fullmatch(pair[0])]
    server = parts.scheme, parts.netloc.rpartition("@")[2]
    return server, folders, file, query, replace(address, url="", headers=())
