"""The receiver's settings. `stbfilter.config.lineup.load_config` reads them from a file."""

import os
import socket
from pathlib import Path
from string import Formatter
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from stbfilter.config.channels import ChannelConfig, PlaylistConfig
from stbfilter.config.filters import FilterConfig
from stbfilter.config.history import HistoryConfig
from stbfilter.config.loader import Model
from stbfilter.config.notifications import NotificationsConfig
from stbfilter.config.values import (
    Bytes,
    FilePath,
    Listen,
    Name,
    OneOrMany,
    Seconds,
    TimeOfDay,
    split_listen,
)

DEFAULT_FILE_NAME = "{channel}/{date}_{time}_{filter}"
FILE_NAME_FIELDS = ("channel", "filter", "title", "date", "time", "year", "month", "day")
_OTHER_FORMATS = (
    *("mkv", "mp4", "m4v", "mov", "avi", "mpg", "mpeg", "m2ts", "mts", "webm", "flv", "wmv"),
    *("mxf", "vob", "ogv", "3gp", "m3u8", "mp2", "mp3", "aac", "m4a", "wav", "ogg", "flac", "mka"),
)


class RecordingsConfig(Model):
    """Where recordings go, and for how long."""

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
        if (ending := template.rpartition(".")[2].lower()) in _OTHER_FORMATS and "." in template:
            raise ValueError(
                f"recordings are transport streams and end in .ts; leave out .{ending}"
            )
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
    """How the panel and the API are served."""

    listen: Listen = "127.0.0.1:8080"
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    behind_proxy: bool = False
    """Believe the X-Forwarded-For, -Host and -Proto headers."""
    metrics_public: bool = False
    public_url: str | None = Field(default=None, max_length=1000)
    """Use `url`."""

    @field_validator("public_url")
    @classmethod
    def _is_a_base(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or set(url) & set("?#@ "):
            raise ValueError("expected the panel's address, such as https://tv.example.org/")
        return f"{url.rstrip('/')}/"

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

    @property
    def url(self) -> str:
        """Where others reach the panel, for links. It ends with a slash."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        place = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        return self.public_url or f"{'https' if self.tls_cert else 'http'}://{place}/"


class Config(Model):
    """The whole configuration file."""

    name: Name = Field(default_factory=socket.gethostname)
    """Tells this receiver from others in notifications."""
    state_dir: FilePath = Field(default=Path("stbfilter-state"), validate_default=True)
    day_start_s: TimeOfDay = Field(default=0, validation_alias="day_start")
    channels: Annotated[tuple[ChannelConfig, ...], OneOrMany] = ()
    playlists: Annotated[tuple[PlaylistConfig, ...], Field(max_length=100), OneOrMany] = ()
    filters: Annotated[tuple[FilterConfig, ...], OneOrMany] = ()
    recordings: RecordingsConfig = Field(default_factory=RecordingsConfig)
    history: HistoryConfig = Field(default_factory=HistoryConfig)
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
    def history_dir(self) -> Path:
        return self.state_dir / "history"

    @property
    def cache_dir(self) -> Path:
        """For what can be made again. systemd names it, from CacheDirectory=."""
        given = os.environ.get("CACHE_DIRECTORY", "").partition(":")[0]
        return Path(given) if given else self.state_dir / "cache"

    @property
    def warnings(self) -> tuple[str, ...]:
        """What loading passed over, such as playlist lines, each with its place and reason."""
        return self._warnings
