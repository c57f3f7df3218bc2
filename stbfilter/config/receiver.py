"""The receiver's settings. `stbfilter.config.lineup.load_config` reads them from a file."""

import os
import socket
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.notifications import NotificationsConfig
from stbfilter.config.values import (
    AnyCase,
    Bytes,
    FilePath,
    Listen,
    Name,
    Names,
    OneOrMany,
    ProgramNumber,
    Seconds,
    split_listen,
)
from stbfilter.errors import StbfilterError
from stbfilter.filtering.measure import Measure, preset
from stbfilter.net.address import MAX_ADDRESS_CHARS, parse_address

MAX_CHANNELS = 5_000
MAX_FILTERS = 50_000
DEFAULT_FILE_NAME = "{channel}/{date}_{time}_{filter}"
FILE_NAME_FIELDS = ("channel", "filter", "title", "date", "time", "year", "month", "day")

Interface = Annotated[str, Field(min_length=1, max_length=64)]
Descriptor = Literal["layout", "scalable_color", "color_structure", "edge_histogram"]
Weights = dict[Descriptor, Annotated[float, Field(ge=0, le=1000)]]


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


class FilterSettings(Model):
    """What can be set on a filter, apart from its name and its example."""

    match: Annotated[Literal["copy", "similar"], AnyCase] = "copy"
    sensitivity: Annotated[Literal["strict", "normal", "loose"], AnyCase] = "normal"
    weights: Weights | None = None
    radius: float | None = Field(default=None, gt=0, le=1_000_000)
    descriptor: Annotated[Literal["layout", "markov"], AnyCase] = "layout"
    channels: Names | None = None
    """None means every channel."""
    before_s: Seconds = Field(default=5, validation_alias="before", le=600)
    after_s: Seconds = Field(default=5, validation_alias="after", le=86400)
    record: bool = True
    enabled: bool = True

    @model_validator(mode="after")
    def _weights_are_usable(self) -> Self:
        if self.weights is not None and not any(self.weights.values()):
            raise ValueError("at least one weight must be above 0")
        if self.weights is not None and self.radius is None:
            raise ValueError("weights need a radius: the largest weighted distance that matches")
        return self

    def measure(self) -> Measure:
        """How a picture filter compares pictures."""
        usual = preset(self.match, self.sensitivity)
        weights = {str(name): w for name, w in (self.weights or usual.weights).items() if w}
        return Measure(weights, self.radius or usual.radius)


class FilterConfig(FilterSettings):
    name: Name = ""
    """Empty only until `load_config` has named the filter after its file."""
    image: FilePath | None = None
    clip: FilePath | None = None

    @model_validator(mode="after")
    def _has_one_example(self) -> Self:
        if (self.image is None) == (self.clip is None):
            raise ValueError("a filter needs either 'image' or 'clip', and not both")
        if self.clip and (self.match != "copy" or self.radius):
            raise ValueError("match, weights and radius are for an image; a clip takes sensitivity")
        if self.image and self.descriptor != "layout":
            raise ValueError("descriptor is for a clip; an image takes match or weights")
        return self

    @property
    def kind(self) -> Literal["image", "clip"]:
        return "clip" if self.clip else "image"

    @property
    def example(self) -> Path:
        example = self.clip or self.image
        assert example is not None
        return example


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


class RecordingsConfig(Model):
    folder: FilePath | None = None
    """Use `Config.recordings_dir`."""
    file_name: str = Field(default=DEFAULT_FILE_NAME, min_length=1, max_length=500)
    max_length_s: Seconds = Field(default=7200, validation_alias="max_length", ge=1)
    max_age_s: Seconds | None = Field(default=None, validation_alias="max_age")
    max_size_bytes: Bytes | None = Field(default=None, validation_alias="max_size")
    min_free_bytes: Bytes = Field(default=500_000_000, validation_alias="min_free")

    @field_validator("file_name")
    @classmethod
    def _is_template(cls, template: str) -> str:
        for _, field, layout, conversion in Formatter().parse(template):
            if field is not None and (field not in FILE_NAME_FIELDS or layout or conversion):
                known = " ".join(f"{{{name}}}" for name in FILE_NAME_FIELDS)
                raise ValueError(f"cannot fill in {{{field}}} as written; the fields are {known}")
        if template.startswith(("/", "~")) or ".." in template.split("/"):
            raise ValueError("names stay inside the recordings folder; set 'folder' to move it")
        return template

    @field_validator("max_age_s")
    @classmethod
    def _age_is_meant(cls, age_s: float | None) -> float | None:
        # 30 (days), 6m (months) and 0 (no limit) would each delete everything.
        if age_s is not None and age_s < 3600:
            raise ValueError(
                "the least is 1h; write the unit, as in 30 days or 6 months, or leave the key "
                "out to keep recordings for ever"
            )
        return age_s

    @field_validator("max_size_bytes")
    @classmethod
    def _size_is_meant(cls, size_bytes: int | None) -> int | None:
        if size_bytes == 0:
            raise ValueError("0 would delete every recording; leave the key out for no limit")
        return size_bytes


class PanelConfig(Model):
    listen: Listen = "127.0.0.1:8080"
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    behind_proxy: bool = False
    """Believe the X-Forwarded-For, -Host and -Proto headers."""
    metrics_public: bool = False

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both tls_cert and tls_key")
        return self

    @property
    def host(self) -> str:
        return split_listen(self.listen)[0]

    @property
    def port(self) -> int:
        return split_listen(self.listen)[1]


class Config(Model):
    name: Name = Field(default_factory=socket.gethostname)
    """Tells this receiver from others in notifications."""
    state_dir: FilePath = Field(default=Path("stbfilter-state"), validate_default=True)
    channels: Annotated[tuple[ChannelConfig, ...], OneOrMany] = ()
    playlists: Annotated[tuple[PlaylistConfig, ...], Field(max_length=100), OneOrMany] = ()
    filters: Annotated[tuple[FilterConfig, ...], OneOrMany] = ()
    recordings: RecordingsConfig = Field(default_factory=RecordingsConfig)
    look_back_bytes: Bytes = Field(default=1_000_000_000, validation_alias="look_back_memory")
    analysis_cores: float | None = Field(default=None, ge=0, le=1024)
    """The CPU budget for channels without metadata. None means half of the machine's cores."""
    panel: PanelConfig = Field(default_factory=PanelConfig)
    notifications: NotificationsConfig = Field(default_factory=NotificationsConfig)

    _warnings: tuple[str, ...] = ()

    @field_validator("look_back_bytes")
    @classmethod
    def _holds_a_channel(cls, size_bytes: int) -> int:
        if size_bytes < 8_000_000:
            raise ValueError("the least is 8 MB")
        return size_bytes

    @property
    def recordings_dir(self) -> Path:
        return self.recordings.folder or self.state_dir / "recordings"

    @property
    def cache_dir(self) -> Path:
        """For what can be made again. systemd names it, from CacheDirectory=."""
        given = os.environ.get("CACHE_DIRECTORY", "").partition(":")[0]
        return Path(given) if given else self.state_dir / "cache"

    @property
    def warnings(self) -> tuple[str, ...]:
        """What loading passed over, such as playlist lines, each with its place and reason."""
        return self._warnings
