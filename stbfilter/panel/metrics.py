"""The receiver's metrics, in Prometheus's text format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from stbfilter.status import WATCHED, ChannelStatus

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_FAULTS = ("black", "frozen", "silent", "filter")
# By the field of /api/system.
_OF_RECEIVER = {
    "uptime_s": (Gauge, "uptime_seconds", "Time since the daemon started"),
    "cpu_cores": (Gauge, "cpu_cores", "Cores in use by the daemon and its decoders"),
    "memory_bytes": (Gauge, "memory_bytes", "Memory of the daemon and its decoders"),
    "look_back_bytes": (Gauge, "look_back_bytes", "Memory that holds recent video"),
    "filters": (Gauge, "filters", "Filters"),
    "recordings": (Gauge, "recordings", "Recordings on disk"),
    "recordings_bytes": (Gauge, "recordings_bytes", "Their size"),
    "disk_free_bytes": (Gauge, "disk_free_bytes", "Free space in the recordings folder"),
    "distances_computed": (Counter, "distances_computed", "Picture distances computed"),
    "distances_exhaustive": (Counter, "distances_exhaustive", "The same, had there been no pivots"),
}
# By the field of ChannelStatus.
_OF_CHANNEL = {
    "recording": (Gauge, "recording", "1 while it is being recorded"),
    "bit_rate_bps": (Gauge, "bits_per_second", "Its bit rate"),
    "received_bytes": (Counter, "received_bytes", "Bytes received"),
    "s_frames": (Counter, "s_frames", "S-frames matched against the filters"),
}


def render(
    system: Mapping[str, Any], failed_filters: int, channels: Sequence[ChannelStatus]
) -> bytes:
    return generate_latest(_Reading(system, failed_filters, channels))


@dataclass
class _Reading:
    """One reading of the metrics, in the form of a Prometheus collector."""

    system: Mapping[str, Any]
    failed_filters: int
    channels: Sequence[ChannelStatus]

    def collect(self) -> Iterator[Metric]:
        yield Gauge("stbfilter_alarms", "Present alarms", len(self.system["alarms"]))
        yield Gauge("stbfilter_filters_failed", "Filters that did not load", self.failed_filters)
        for field, (kind, name, meaning) in _OF_RECEIVER.items():
            yield kind(f"stbfilter_{name}", meaning, self.system[field])
        for field, (kind, name, meaning) in _OF_CHANNEL.items():
            family = kind(f"stbfilter_channel_{name}", meaning, labels=["channel"])
            for status in self.channels:
                family.add_metric([status.config.name], getattr(status, field))
            yield family
        watched = Gauge("stbfilter_channel_watched", "1 while it is watched", labels=["channel"])
        state = Gauge("stbfilter_channel_state", "Its present state", labels=["channel", "state"])
        errors = Counter("stbfilter_channel_errors", "Damage, by kind", labels=["channel", "kind"])
        for status in self.channels:
            watched.add_metric([status.config.name], status.state in WATCHED)
            state.add_metric([status.config.name, status.state], 1)
            for damage, count in (status.errors or {}).items():
                errors.add_metric([status.config.name, damage], count)
        yield from (watched, state, errors)
        yield from self._faults_and_airings()

    def _faults_and_airings(self) -> Iterator[Metric]:
        faults = Gauge("stbfilter_channel_fault", "1 while in alarm", labels=["channel", "fault"])
        totals = Counter("stbfilter_channel_airings", "Airings that ended", labels=["channel"])
        airings = Counter("stbfilter_airings", "The same, by filter", labels=["channel", "filter"])
        for status in self.channels:
            name, counts = status.config.name, status.airings or {}
            for fault in _FAULTS:
                faults.add_metric([name, fault], fault in status.faults)
            totals.add_metric([name], sum(counts.values()))
            for filter_name, count in counts.items():
                airings.add_metric([name, filter_name], count)
        yield from (faults, totals, airings)
