"""The panel's password, and the secrets that stand in for it. Only their hashes are stored.

They have a file of their own, so that a lost or copied database gives none of them away. Every
method reads that file, so a command's change holds at once in a running daemon. All of them block.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from stbfilter.errors import StbfilterError, UsageError
from stbfilter.storage.private import locked, write_private

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024
SESSION_LIFE_S = 30 * 86400
LOGIN_CODE_LIFE_S = 86400
MAX_OF_A_KIND = 100

Kind = Literal["token", "read-only token", "session", "login code"]
TOKENS: tuple[Kind, ...] = ("token", "read-only token")


class _Password(BaseModel):
    """scrypt (RFC 7914), at a cost that takes 16 MiB: a receiver has little memory to spare."""

    salt: str
    n: int = 2**14
    r: int = 8
    p: int = 5
    digest: str = ""

    def digest_of(self, password: str) -> str:
        salt = bytes.fromhex(self.salt)
        return hashlib.scrypt(_encode(password), salt=salt, n=self.n, r=self.r, p=self.p).hex()


class Secret(BaseModel):
    """What is known of a token, a session or a login code, apart from its value."""

    kind: Kind
    name: str = ""
    created: float
    expires: float | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < time.time()


class _Contents(BaseModel):
    """The file."""

    version: Literal[1] = 1
    password: _Password | None = None
    secrets: dict[str, Secret] = {}
    """By SHA-256, oldest first. They are random, so a slow hash would add nothing."""

    def of_kind(self, *kinds: Kind) -> dict[str, Secret]:
        return {digest: secret for digest, secret in self.secrets.items() if secret.kind in kinds}

    def add(self, kind: Kind, name: str = "", life_s: float | None = None) -> str:
        for digest in list(self.of_kind(kind))[: 1 - MAX_OF_A_KIND]:
            del self.secrets[digest]
        value, now = secrets.token_urlsafe(32), time.time()
        expires = now + life_s if life_s else None
        self.secrets[_digest(value)] = Secret(kind=kind, name=name, created=now, expires=expires)
        return value


def generate_password() -> str:
    """80 random bits, with no characters that look alike."""
    alphabet = "abcdefghijkmnpqrstuvwxyz23456789"
    return "-".join("".join(secrets.choice(alphabet) for _ in range(4)) for _ in range(4))


class Credentials:
    """Checks and changes the credentials of one state folder."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "credentials.json"

    def has_password(self) -> bool:
        return self._read().password is not None

    def password_id(self) -> str:
        """Changes whenever a password is set, and gives nothing of it away."""
        return password.salt if (password := self._read().password) else ""

    def set_password(self, password: str) -> None:
        """Also logs every browser out. Tokens stay."""
        if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
            raise UsageError(
                f"a password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters"
            )
        stored = _Password(salt=secrets.token_hex(16))
        stored.digest = stored.digest_of(password)
        with self._changing() as contents:
            contents.password = stored
            contents.secrets = contents.of_kind(*TOKENS)

    def log_in(self, password: str) -> str | None:
        """A new session, if the password is right."""
        stored = self._read().password
        if not stored or not hmac.compare_digest(stored.digest, stored.digest_of(password)):
            return None
        with self._changing() as contents:
            unchanged = contents.password == stored
            return contents.add("session", life_s=SESSION_LIFE_S) if unchanged else None

    def new_login_code(self) -> str:
        """A secret that opens one session."""
        with self._changing() as contents:
            return contents.add("login code", life_s=LOGIN_CODE_LIFE_S)

    def redeem(self, code: str) -> str | None:
        """A new session, if the code is good."""
        with self._changing() as contents:
            if _digest(code) not in contents.of_kind("login code"):
                return None
            del contents.secrets[_digest(code)]
            return contents.add("session", life_s=SESSION_LIFE_S)

    def log_out(self, session: str) -> None:
        with self._changing() as contents:
            if _digest(session) in contents.of_kind("session"):
                del contents.secrets[_digest(session)]

    def accepts(self, kind: Kind, value: str) -> bool:
        return self.kind_of(value) == kind

    def kind_of(self, value: str) -> Kind | None:
        secret = self._read().secrets.get(_digest(value))
        return secret.kind if secret and not secret.expired else None

    def tokens(self) -> list[Secret]:
        return list(self._read().of_kind(*TOKENS).values())

    def add_token(self, name: str, read_only: bool = False) -> str:
        with self._changing() as contents:
            names = [token.name for token in contents.of_kind(*TOKENS).values()]
            if name in names:
                raise UsageError(f"there is a token called {name!r}: revoke it, or use a new name")
            if len(names) >= MAX_OF_A_KIND:
                raise UsageError(f"there are already {MAX_OF_A_KIND} tokens: revoke one first")
            return contents.add("read-only token" if read_only else "token", name)

    def revoke_token(self, name: str) -> None:
        with self._changing() as contents:
            digests = {token.name: digest for digest, token in contents.of_kind(*TOKENS).items()}
            if name not in digests:
                raise UsageError(f"no token is called {name!r}: `token list` shows the names")
            del contents.secrets[digests[name]]

    def _read(self) -> _Contents:
        try:
            return _Contents.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return _Contents()
        except ValidationError:
            raise StbfilterError(
                f"{self.path} is damaged or from a later release: "
                "delete it, then run `stbfilter password`"
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[_Contents]:
        with locked(self.path):
            contents = self._read()
            contents.secrets = {key: s for key, s in contents.secrets.items() if not s.expired}
            yield contents
            write_private(self.path, contents.model_dump_json(indent=1))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _digest(value: str) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()
