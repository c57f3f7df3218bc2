"""The retained MQTT messages: the receiver's state, and Home Assistant's discovery of it."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from stbfilter.config.notifications import MqttConfig
from stbfilter.config.receiver import Config
from stbfilter.notify.situation import STORAGE_ALARMS, Situation

MAX_ENTITIES = 500
"""Of channels, and of filters, that get a topic of their own. All of them still send notices."""


def topic_name(name: str) -> str:
    """A name as a topic level and a Home Assistant id. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40]
    return name if plain == name else f"{plain.strip('_')}-{_digest(name)}".lstrip("-")


def receiver_id(config: Config) -> str:
    """The given name, or else one that differs even between machines of the same name."""
    if "name" in config.model_fields_set:
        return topic_name(config.name)
    machine = ""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_text()
    return f"{topic_name(config.name)}-{_digest(f'{machine}{config.state_dir}')}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


class Topics:
    """The names and contents of one receiver's topics."""

    def __init__(self, config: MqttConfig, receiver: str, identifier: str) -> None:
        self._config, self._receiver = config, receiver
        self._node = f"stbfilter_{identifier}"
        self.base = f"{config.topic.rstrip('/')}/{identifier}"
        self.status, self.notices = f"{self.base}/status", f"{self.base}/notices"
        self._picture = f"{self.base}/picture"
        self.owned = [
            f"{self.base}/channels/+",
            f"{self.base}/filters/+",
            f"{config.discovery_topic}/+/{self._node}/+/config",
        ]
        """Patterns of the retained topics that come and go with channels and filters."""

    def state(self, situation: Situation) -> dict[str, str]:
        airing_on = defaultdict(set)
        for name, channel in situation.airing.values():
            if channel in (self._config.channels or [channel]):
                airing_on[name].add(channel)
        storage = [text for source, text in situation.alarms.items() if source in STORAGE_ALARMS]
        states: dict[str, Any] = {
            f"{self.base}/{level}": {"on": bool(alarms), "alarms": alarms}
            for level, alarms in (("storage", storage), ("alarms", [*situation.alarms.values()]))
        }
        for name in _chosen(situation.channels, self._config.channels):
            cause = situation.causes.get(name, "starting")
            states[self._topic("channels", name)] = {"on": cause is None, "cause": cause}
        for name in _chosen(situation.filters, self._config.filters):
            channels = sorted(airing_on[name])
            states[self._topic("filters", name)] = {"on": bool(channels), "channels": channels}
        picture = {self._picture: situation.picture} if situation.picture else {}
        return {topic: json.dumps(state) for topic, state in states.items()} | picture

    def discovery(self, situation: Situation) -> dict[str, str]:
        if not self._config.discovery:
            return {}
        notices = {
            "name": "Notices",
            "state_topic": self.notices,
            "event_types": self._config.kinds,
            "value_template": "{{ dict(value_json, event_type=value_json.type) | tojson }}",
        }
        entities = [
            self._entity("event", "notices", notices),
            self._entity("image", "picture", {"name": "Last airing", "url_topic": self._picture}),
            self._sensor(f"{self.base}/storage", "Storage", device_class="problem"),
            self._sensor(f"{self.base}/alarms", "Alarm", device_class="problem"),
        ]
        for name in _chosen(situation.channels, self._config.channels):
            topic = self._topic("channels", name)
            entities.append(self._sensor(topic, f"{name} watched", device_class="connectivity"))
        for name in _chosen(situation.filters, self._config.filters):
            topic = self._topic("filters", name)
            entities.append(self._sensor(topic, f"{name} on air", icon="mdi:television-play"))
        return dict(entities)

    def _topic(self, group: str, name: str) -> str:
        return f"{self.base}/{group}/{topic_name(name)}"

    def _sensor(self, topic: str, name: str, **look: str) -> tuple[str, str]:
        settings = {
            "name": name,
            "state_topic": topic,
            "json_attributes_topic": topic,
            "value_template": "{{ 'ON' if value_json.on else 'OFF' }}",
        }
        key = topic.removeprefix(f"{self.base}/").replace("/", "_")
        return self._entity("binary_sensor", key, settings | look)

    def _entity(self, platform: str, key: str, settings: dict[str, Any]) -> tuple[str, str]:
        common = {
            "unique_id": f"{self._node}_{key}",
            "availability_topic": self.status,
            "device": {"identifiers": [self._node], "name": f"stbfilter {self._receiver}"},
            "origin": {"name": "stbfilter"},
        }
        topic = f"{self._config.discovery_topic}/{platform}/{self._node}/{key}/config"
        return topic, json.dumps(settings | common)


def _chosen(names: Sequence[str] | None, wanted: Sequence[str] | None) -> Sequence[str]:
    if wanted is None:
        return (names or [])[:MAX_ENTITIES]
    present = set(names or ())
    return [name for name in wanted if name in present][:MAX_ENTITIES]
