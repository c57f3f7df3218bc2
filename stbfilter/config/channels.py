"""The settings of a channel, and of a playlist of them."""

from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.values import (
    FilePath,
    Name,
    Names,
    ProgramNumber,
)
from stbfilter.errors import StbfilterError
from stbfilter.net.address import MAX_ADDRESS_CHARS, parse_address

MAX_CHANNELS = 5_000

Interface = Annotated[str, Field(min_length=1, max_length=64)]


class ChannelConfig(Model):
    name: Name
    url: str = Field(max_length=MAX_ADDRESS_CHARS, repr=False)
    interface: Interface | None = None
    program: ProgramNumber | None = None
    enabled: bool = True

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        try:
            parse_address(url)
        except StbfilterError as error:
            raise ValueError(str(error)) from None
        return url.strip()


class PlaylistConfig(Model):
    path: FilePath
    encoding: str = "utf-8"
    interface: Interface | None = None
    only: Names | None = None
    """Channel names or groups, in which * stands for any text."""
    skip: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value
