"""Notices and retained state on an MQTT broker."""

import asyncio
import logging
import secrets
import ssl
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import aiomqtt

from stbfilter.backoff import backoff_s
from stbfilter.config.notifications import MqttConfig
from stbfilter.notify import outbox
from stbfilter.notify.outbox import Notice, Outbox, encode
from stbfilter.notify.situation import Situation
from stbfilter.notify.topics import MAX_ENTITIES, Topics

_log = logging.getLogger(__name__)

_AT_LEAST_ONCE = 1
_SETTLE_S = 0.1


class MqttLink:
    """Keeps a connection, and the broker's retained messages equal to the situation."""

    def __init__(self, config: MqttConfig, topics: Topics, situation: Situation) -> None:
        self.changed = asyncio.Event()
        """Set this when the situation has changed."""
        self._config, self._topics, self._situation = config, topics, situation
        self._retained: dict[str, str] = {}

    async def serve(self, notices: Outbox) -> None:
        pauses_s = backoff_s(outbox.FIRST_RETRY_S, outbox.LONGEST_RETRY_S)
        while True:
            try:
                async with self._client(await asyncio.to_thread(self._tls)) as client:
                    notices.report(None)
                    _log.info("%s: publishing under %s", notices.label, self._topics.base)
                    pauses_s = backoff_s(outbox.FIRST_RETRY_S, outbox.LONGEST_RETRY_S)
                    await self._session(client, notices)
            except* (aiomqtt.MqttError, OSError) as errors:
                notices.report(f"{errors.exceptions[0]}; notices wait until it is back")
            if (task := asyncio.current_task()) and task.cancelling():
                return  # an error on the way out took the place of the cancellation
            await asyncio.sleep(next(pauses_s))

    def _tls(self) -> ssl.SSLContext | None:
        is_secure = urlsplit(self._config.url.get_secret_value()).scheme == "mqtts"
        return ssl.create_default_context(cafile=self._config.ca_file) if is_secure else None

    def _client(self, tls: ssl.SSLContext | None) -> aiomqtt.Client:
        config, url = self._config, urlsplit(self._config.url.get_secret_value())
        password = config.password.get_secret_value() if config.password else None
        return aiomqtt.Client(
            url.hostname or "",
            url.port or (8883 if tls else 1883),
            username=config.username or unquote(url.username or "") or None,
            password=password or unquote(url.password or "") or None,
            # A broker drops the older of two clients with one id. It must take 23 letters.
            identifier=f"stbfilter{secrets.token_hex(7)}",
            will=aiomqtt.Will(self._topics.status, "offline", _AT_LEAST_ONCE, retain=True),
            tls_context=tls,
            timeout=config.timeout_s,
            max_queued_incoming_messages=20 * MAX_ENTITIES,
        )

    async def _session(self, client: aiomqtt.Client, notices: Outbox) -> None:
        async def publish(notice: Notice) -> None:
            await client.publish(self._topics.notices, encode(notice), _AT_LEAST_ONCE)

        self._retained = {}
        self.changed.set()
        try:
            await self._say_online(client)
            async with asyncio.TaskGroup() as jobs:
                jobs.create_task(self._find_leftovers(client))
                jobs.create_task(self._keep_retained(client))
                jobs.create_task(notices.deliver(publish))
        finally:
            # The broker discards the will of a client that leaves in good order.
            with suppress(aiomqtt.MqttError):
                await client.publish(
                    self._topics.status, "offline", _AT_LEAST_ONCE, retain=True, timeout=1
                )

    async def _say_online(self, client: aiomqtt.Client) -> None:
        await client.publish(self._topics.status, "online", _AT_LEAST_ONCE, retain=True)

    async def _find_leftovers(self, client: aiomqtt.Client) -> None:
        """Learn what an earlier run left on the broker. This also notices a lost connection."""
        await client.subscribe(
            [(pattern, 0) for pattern in (self._topics.status, *self._topics.owned)]
        )
        async for message in client.messages:
            if message.topic.value == self._topics.status:
                # The broker publishes the will of a dead connection only when that times out.
                if message.payload != b"online":
                    await self._say_online(client)
            elif message.retain:
                self._retained.setdefault(message.topic.value, "left over")
                self.changed.set()

    async def _keep_retained(self, client: aiomqtt.Client) -> None:
        situation, discovery, lineup = self._situation, {}, None
        while True:
            await self.changed.wait()
            await asyncio.sleep(_SETTLE_S)
            self.changed.clear()
            if situation.channels is None:
                continue
            if lineup != (situation.channels, situation.filters):
                lineup = situation.channels, situation.filters
                discovery = self._topics.discovery(situation)
            wanted = self._topics.state(situation) | discovery
            # An empty retained message removes the topic, and Home Assistant's entity with it.
            for topic, payload in (dict.fromkeys(self._retained, "") | wanted).items():
                if self._retained.get(topic) != payload:
                    await client.publish(topic, payload, _AT_LEAST_ONCE, retain=True)
                    self._retained[topic] = payload
                if not payload:
                    del self._retained[topic]
