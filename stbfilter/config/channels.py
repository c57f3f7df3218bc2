"""The settings of a channel, and of a playlist of them."""

import dataclasses
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from stbfilter.config.loader import Model
from stbfilter.config.values import AnyCase, FilePath, Name, Names, ProgramNumber, Seconds
from stbfilter.errors import StbfilterError
from stbfilter.net.address import (
    MAX_ADDRESS_CHARS,
    Address,
    CommandAddress,
    HttpAddress,
    UdpAddress,
    parse_address,
    shown_url,
)
from stbfilter.net.headers import check_headers
from stbfilter.net.languages import language_codes

MAX_CHANNELS = 5_000
MAX_ARGUMENTS = 200
MAX_ALARM_S = 7 * 86400
DEFAULT_REFRESH_S = 12 * 3600


def _checked(check: Callable[[Any], object]) -> AfterValidator:
    def validate(value: Any) -> Any:
        try:
            check(value)
        except StbfilterError as error:
            raise ValueError(str(error)) from None
        return value

    return AfterValidator(validate)


def _command(value: Any, info: ValidationInfo) -> Any:
    if not (info.context or {}).get("from_file"):
        raise ValueError("a command can be set only in the configuration file")
    if isinstance(value, str):
        raise ValueError("no shell is used, so list the program and each argument: [cat, a.ts]")
    if "\\x00" in repr(value):
        raise ValueError("an argument cannot hold a NUL character")
    return value


def _rendition(value: Any) -> str:
    text = str(value).lower()
    if not re.fullmatch(r"highest|lowest|[1-9][0-9]{1,3}p?", text):
        raise ValueError("expected highest, lowest, or the most lines to take, such as 720p")
    return text


Interface = Annotated[str, Field(min_length=1, max_length=64)]
Url = Annotated[
    str, Field(max_length=MAX_ADDRESS_CHARS), _checked(parse_address), AfterValidator(str.strip)
]
Headers = Annotated[dict[str, str], _checked(check_headers)]
Language = Annotated[str, AnyCase, _checked(language_codes)]
Rendition = Annotated[str, BeforeValidator(_rendition)]
Command = Annotated[
    tuple[str, ...], Field(min_length=1, max_length=MAX_ARGUMENTS), BeforeValidator(_command)
]


def _is_off(value: Any) -> bool:
    return str(value).lower() in ("off", "false", "no", "never")


AlarmSeconds = Annotated[
    Seconds, Field(le=MAX_ALARM_S), BeforeValidator(lambda value: 0 if _is_off(value) else value)
]


class AlarmTimes(Model):
    """How long each fault of a channel lasts before it raises an alarm. 0 stands for never."""

    black_s: AlarmSeconds = Field(default=30, validation_alias="black")
    frozen_s: AlarmSeconds = Field(default=120, validation_alias="frozen")
    silent_s: AlarmSeconds = Field(default=120, validation_alias="silent")

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_switch(cls, value: Any) -> Any:
        if str(value).lower() in ("on", "true", "yes"):
            return {}
        return dict.fromkeys(cls.model_fields, 0) if _is_off(value) else value


class InputConfig(Model):
    """The settings that say how a stream is got, in the receiver's file and the head-end's."""

    command: SkipJsonSchema[Command | None] = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)
    rendition: Rendition | None = None
    language: Language | None = None
    """Of the sound to use, where there are several."""

    _folder: Path = Path()

    @model_validator(mode="after")
    def _note_folder(self, info: ValidationInfo) -> Self:
        if self.command and info.context:
            self._folder = info.context["folder"]
        return self

    @property
    def languages(self) -> frozenset[str]:
        """Every code by which a stream may name `language`, such as de, deu and ger."""
        return language_codes(self.language) if self.language else frozenset()

    def address_of(self, url: str) -> Address:
        """The command if there is one, or else this address with these settings."""
        if self.command:
            return CommandAddress(self.command, self._folder)
        address = parse_address(url)
        if not isinstance(address, HttpAddress):
            return address
        address = address.with_headers(self.headers or {})
        return dataclasses.replace(address, rendition=self.rendition, languages=self.languages)


class ChannelConfig(InputConfig):
    """One programme of one stream, which comes from `url` or from `command`."""

    name: Name
    url: str = Field(default="", max_length=MAX_ADDRESS_CHARS, repr=False)
    interface: Interface | None = None
    program: ProgramNumber | None = None
    enabled: bool = True
    alarms: AlarmTimes = Field(default_factory=AlarmTimes)

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        try:
            parse_address(url)
        except StbfilterError as error:
            raise ValueError(str(error)) from None
        return url.strip()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.url and self.command:
            raise ValueError("a channel has a 'url' or a 'command', not both")
        if not (self.url or self.command):
            raise ValueError("the key 'url' is missing or has no value")
        return self

    @property
    def address(self) -> Address:
        """What to open. It is equal for all channels that can share one input."""
        address = self.address_of(self.url)
        if not isinstance(address, UdpAddress):
            return address
        interface = self.interface or address.interface
        return dataclasses.replace(address, rtp=False, interface=interface, ttl=None)

    @property
    def shown_address(self) -> str:
        """Without any part that may be a secret."""
        return str(self.address) if self.command else shown_url(self.url)


class PlaylistConfig(Model):
    """An M3U list of channels, from `path` or from `url`, and the settings that they share."""

    path: FilePath | None = None
    url: Url | None = Field(default=None, repr=False)
    refresh_s: Seconds | None = Field(default=None, validation_alias="refresh", ge=1)
    encoding: str = "utf-8"
    interface: Interface | None = None
    headers: Headers | None = Field(default=None, repr=False)
    rendition: Rendition | None = None
    language: Language | None = None
    alarms: AlarmTimes = Field(default_factory=AlarmTimes)
    only: Names | None = None
    """Channel names or groups, in which * stands for any text."""
    skip: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_place(cls, value: Any) -> Any:
        return {"url" if "://" in value else "path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("a playlist needs a 'path' or a 'url', and not both")
        if self.url and not isinstance(parse_address(self.url), HttpAddress):
            raise ValueError("a playlist's url starts with http:// or https://")
        return self

    @property
    def address(self) -> HttpAddress | None:
        address = parse_address(self.url) if self.url else None
        return (
            address.with_headers(self.headers or {}) if isinstance(address, HttpAddress) else None
        )

    @property
    def period_s(self) -> float:
        """How often it is read again, besides at each reload."""
        return self.refresh_s or (DEFAULT_REFRESH_S if self.url else math.inf)

    def __str__(self) -> str:
        return str(self.path or self.address)
