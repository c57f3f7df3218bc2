"""Signed links, each of which opens one event's proof clip and picture with no login.

A link holds its event and its dates under a signature, so only the key and what was revoked are
stored. They are read each time, so a command's change holds at once in a running daemon.
"""

import hmac
import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from stbfilter.config.receiver import Config
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.storage.events import Event
from stbfilter.storage.private import locked, write_private

LINKS_FILE = "links.json"
USUAL_LIFE_S, MAX_LIFE_S = 30 * 86400, 366 * 86400
NOTICE_LIFE_S = 7 * 86400

_SIGNATURE_DIGITS = 32
_SLACK_S = 10  # the start of an airing can be corrected while it lasts
_CODE = re.compile(r"([0-9]{1,16})-([0-9]{1,11})-([0-9]{1,11})-([0-9a-f]{32})")

_log = logging.getLogger(__name__)


class ProofLink(NamedTuple):
    """What a link says. It is to be believed only once `Links.opens` agrees."""

    event_id: int
    made: int
    """Unix time, as is `expires`."""
    expires: int
    signature: str

    @classmethod
    def parse(cls, code: str) -> ProofLink | None:
        parts = _CODE.fullmatch(code)
        return cls(int(parts[1]), int(parts[2]), int(parts[3]), parts[4]) if parts else None

    @property
    def path(self) -> str:
        """Relative to the panel's address."""
        return f"proof/{self.event_id}-{self.made}-{self.expires}-{self.signature}"


class _Signer(BaseModel):
    """The file."""

    key: str
    revoked: dict[int, int] = {}
    """How often each event's links were revoked. It is signed too, so a new count ends them."""

    def sign(self, event: Event, made: int, expires: int) -> str:
        text = f"{event.id} {made} {expires} {self.revoked.get(event.id, 0)} {event.channel}"
        return hmac.digest(self.key.encode(), text.encode(), "sha256").hex()[:_SIGNATURE_DIGITS]


class Links:
    """Makes, checks and revokes the links of one state folder. Every method blocks."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / LINKS_FILE

    def make(self, event: Event, life_s: float = USUAL_LIFE_S) -> ProofLink:
        if not 1 <= life_s <= MAX_LIFE_S:
            raise UsageError("a link lasts from a second to a year")
        if not (signer := self._read()):
            with self._changing() as signer:
                pass
        now = time.time()
        dates = round(max(now, event.start)), round(now + life_s)
        return ProofLink(event.id, *dates, signer.sign(event, *dates))

    def opens(self, link: ProofLink, event: Event) -> bool:
        signer = self._read()
        # After a lost database, a later event may have the same id.
        if not signer or link.expires < time.time() or event.start > link.made + _SLACK_S:
            return False
        return hmac.compare_digest(link.signature, signer.sign(event, link.made, link.expires))

    def revoke(self, event_id: int) -> None:
        """Ends every link that has been made to this event."""
        with self._changing() as signer:
            signer.revoked[event_id] = signer.revoked.get(event_id, 0) + 1

    def revoke_all(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> _Signer | None:
        try:
            return _Signer.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise StbfilterError(
                f"{self._path} is damaged: run `stbfilter proof revoke --all`"
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[_Signer]:
        with locked(self._path):
            signer = self._read() or _Signer(key=secrets.token_hex(32))
            yield signer
            write_private(self._path, signer.model_dump_json())


def picture_link(config: Config, event: Event) -> str | None:
    """The address of an event's picture, for a notice."""
    try:
        link = Links(config.state_dir).make(event, NOTICE_LIFE_S)
    except (OSError, StbfilterError) as error:
        _log.warning("a notice goes without its picture: %s", error)
        return None
    return f"{config.panel.url}{link.path}/picture.jpg"
