"""The head-end's configuration file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from stbfilter.config.channels import InputConfig, Interface, Language
from stbfilter.config.document import Document
from stbfilter.config.loader import Model, validate
from stbfilter.config.route import DEFAULT_DELAY_S, Route
from stbfilter.config.values import Listen, Name, Seconds
from stbfilter.errors import UsageError
from stbfilter.net.address import (
    EXAMPLE,
    MAX_ADDRESS_CHARS,
    UdpAddress,
)

MAX_CHANNELS = 500

Delay = Annotated[Seconds, Field(ge=0.3, le=10)]
Place = Annotated[str, Field(min_length=1, max_length=MAX_ADDRESS_CHARS)]
Ttl = Annotated[int, Field(ge=1, le=255)]


class _Shared(Model):
    """Keys that a channel takes from the top level unless it has its own."""

    delay_s: Delay | None = Field(default=None, validation_alias="delay")
    input_interface: Interface | None = None
    output_interface: Interface | None = None
    ttl: Ttl | None = None
    language: Language | None = None


class _RouteSettings(_Shared, InputConfig):
    """One channel, which comes from `input` or from `command`."""

    name: Name
    input: Place | None = Field(default=None, repr=False)
    output: Place
    loop: bool = False


class _Metrics(Model):
    """Where Prometheus reads the head-end's figures."""

    listen: Listen


class _HeadendFile(_Shared):
    """The file as it is written."""

    channels: tuple[_RouteSettings, ...] = Field(max_length=MAX_CHANNELS)
    metrics: _Metrics | None = None


@dataclass(frozen=True)
class HeadendConfig:
    """What the head-end runs."""

    routes: dict[str, Route]
    """By the channel's name."""
    metrics_listen: str | None


def load_headend_config(path: Path) -> HeadendConfig:
    """Raises UsageError."""
    document = Document(path)
    file = validate(document, _HeadendFile)
    routes: dict[str, Route] = {}
    outputs: dict[object, str] = {}
    for index, channel in enumerate(file.channels):
        try:
            if channel.name in routes:
                raise UsageError(f"two channels are called '{channel.name}'; rename one")
            route = routes[channel.name] = _route(channel, file, path.absolute().parent)
            assert isinstance(route.output, UdpAddress)
            way = route.output.host, route.output.port, route.output.source, route.output_interface
            if (other := outputs.setdefault(way, channel.name)) != channel.name:
                raise UsageError(f"'{other}' already sends to {route.output}; use another address")
        except UsageError as error:
            raise document.error(("channels", index), str(error)) from None
    return HeadendConfig(routes, file.metrics.listen if file.metrics else None)


def _route(channel: _RouteSettings, shared: _Shared, folder: Path) -> Route:
    if bool(channel.input) == bool(channel.command):
        raise UsageError("a channel needs an 'input' or a 'command', and not both")
    place, language = channel.input or "", channel.language or shared.language
    source = channel.address_of(place) if channel.command or "://" in place else place
    route = Route.parse(source, channel.output, channel.loop, folder, language)
    if route.input is None or not isinstance(route.output, UdpAddress):
        raise UsageError(f"a channel reads a file or an address, and sends to one like {EXAMPLE}")
    named_input = route.input.interface if isinstance(route.input, UdpAddress) else None
    return Route(
        route.input,
        route.output,
        route.loop,
        channel.delay_s or shared.delay_s or DEFAULT_DELAY_S,
        channel.input_interface or named_input or shared.input_interface,
        channel.output_interface or route.output.interface or shared.output_interface,
        channel.ttl or route.output.ttl or shared.ttl,
        route.language,
    )
