"""The service's Prometheus metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from operator import attrgetter
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stbfilter.config.values import split_listen
from stbfilter.errors import StbfilterError
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.supervised import Supervised

_FAMILIES = [
    ("up", "running", "1 while the channel's process runs.", True),
    ("restarts", "restarts", "Restarts after a failure.", False),
    ("delay_seconds", "route.delay_s", "The set delay from input to output.", True),
    *(
        (f.name, f"counts.{f.name}", f.metadata["note"], "gauge" in f.metadata)
        for f in fields(HeadendCounts)
    ),
]


class Metrics(Collector):
    """Serves the counts of every channel."""

    def __init__(self, channels: Mapping[str, Supervised]) -> None:
        self._channels = channels
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._address: str | None = None
        self._server: WSGIServer | None = None

    def listen(self, address: str | None) -> None:
        """Serve at this address, or nowhere. If that fails, the old address stays in use."""
        if address == self._address:
            return
        old = self._address
        self._close()
        try:
            self._open(address)
        except OSError as error:
            self._open(old)
            raise StbfilterError(
                f"cannot serve metrics on {address}: {error.strerror}; choose another address"
            ) from error

    def collect(self) -> Iterator[Metric]:
        channels = dict(self._channels)
        for name, attribute, note, is_gauge in _FAMILIES:
            kind = GaugeMetricFamily if is_gauge else CounterMetricFamily
            family = kind(f"stbfilter_headend_{name}", note, labels=["channel"])
            for label, channel in channels.items():
                family.add_metric([label], attrgetter(attribute)(channel))
            yield family

    def _open(self, address: str | None) -> None:
        if address:
            host, port = split_listen(address)
            self._server, _ = start_http_server(port, host, self._registry)
        self._address = address

    def _close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = self._address = None
