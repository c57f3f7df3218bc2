"""HTTP addresses as they go on the wire: a signature holds only if not one byte is changed."""

import base64
import string
from urllib.parse import quote, unquote_to_bytes, urlsplit

from yarl import URL

from stbfilter.errors import StbfilterError

MAX_URL_CHARS = 8000


def exact_url(text: str) -> URL:
    """Without the user part. Only what cannot be sent is escaped: spaces, and all but ASCII.

    Raises ValueError.
    """
    parts = urlsplit(text)
    origin = URL(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
    query = f"?{parts.query}" if parts.query else ""
    return URL(f"{origin}{_escaped(parts.path or '/')}{_escaped(query)}", encoded=True)


def credentials(text: str) -> tuple[bytes, bytes] | None:
    """The user and the password in an address, as UTF-8 unless they are escaped otherwise."""
    parts = urlsplit(text)
    if not (parts.username or parts.password):
        return None
    return unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")


def basic_authorization(text: str) -> dict[str, str]:
    """The header for the user and the password in an address, if it has any (RFC 7617)."""
    given = credentials(text)
    return (
        {"Authorization": f"Basic {base64.b64encode(b':'.join(given)).decode()}"} if given else {}
    )


def resolve(base: str, reference: str) -> str:
    """Where a redirect or a playlist points. Raises StbfilterError unless that is HTTP."""
    try:
        joined = str(exact_url(base).join(URL(_escaped(reference), encoded=True)))
        target = reference if urlsplit(reference).scheme else joined
        parts = urlsplit(target)
        if parts.scheme in ("http", "https") and parts.hostname and len(target) <= MAX_URL_CHARS:
            exact_url(target)
            return target
    except ValueError:
        pass
    raise StbfilterError(
        "the server points to something that is no http:// or https:// address, "
        "which is never opened; ask the provider for another address"
    )


def is_same_server(home: str, other: str) -> bool:
    """Whether the secrets of `home` may go to `other`: to the same place, or to its TLS port."""
    try:
        ours, theirs = ((u.scheme, u.raw_host, u.port) for u in map(exact_url, (home, other)))
    except ValueError:
        return False
    return ours == theirs or (ours[::2] == ("http", 80) and theirs == ("https", ours[1], 443))


def _escaped(text: str) -> str:
    return quote(text, safe=string.punctuation, errors="surrogateescape")
