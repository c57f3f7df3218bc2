import asyncio
import base64
import getpass
import json
import logging
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import aiomqtt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from stbfilter.config.receiver import Config
from stbfilter.notify import notifier as notifier_module
from stbfilter.notify import outbox
from stbfilter.notify.notifier import open_notifier
from stbfilter.notify.topics import receiver_id, topic_name
from stbfilter.storage.events import Event
from stbfilter.storage.store import open_store
from tests.support.waiting import until

EVENT = Event(7, "News", "advert", 100, 110, 0.9, open=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog, tmp_path):
    monkeypatch.chdir(tmp_path)  # the default state folder gets the key of the links
    caplog.set_level(logging.INFO, "stbfilter")
    monkeypatch.setattr(outbox, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(outbox, "LONGEST_RETRY_S", 0.05)
    monkeypatch.setattr(notifier_module, "DRAIN_S", 0.5)


def settings(name="box", **notifications):
    return Config(name=name, notifications=notifications)


@asynccontextmanager
async def hook(statuses=()):
    """A server that answers with these statuses and then accepts. None never answers."""
    statuses, release = list(statuses), asyncio.Event()

    async def handle(request):
        server.last = request
        status = statuses.pop(0) if statuses else 200
        if status is None:
            await release.wait()
        elif status == 429:
            return web.Response(status=status, headers={"Retry-After": "1"})
        elif status == 200:
            server.got.append(await request.json() | {"key": request.headers.get("X-Key")})
        return web.Response(status=status or 200, headers={"Location": "/hunter2"})

    app = web.Application()
    app.router.add_post("/hunter2", handle)
    async with Server(app) as server:
        server.got, server.statuses, server.hook = [], statuses, str(server.make_url("/hunter2"))
        yield server
        release.set()


async def test_each_change_is_sent_once_and_in_order():
    async with hook() as server:
        config = settings(webhooks={"url": server.hook, "headers": {"X-Key": "k"}})
        async with open_notifier(config) as notifier:
            for event in (EVENT, EVENT._replace(end=111), EVENT._replace(end=112, open=False)):
                notifier.event(event)
            for cause in (None, "no signal", "scrambled", None):
                notifier.channel("News", cause)
            for source in ("recordings", "clock"):
                notifier.alarm(source, "wrong")
                notifier.alarm(source, None)
            await until(lambda: len(server.got) == 8)
    assert [notice["type"] for notice in server.got] == [
        *("event_start", "event_end", "channel_lost", "channel_back"),
        *("storage_alarm", "storage_ok", "alarm", "alarm_over"),
    ]
    end = server.got[1]
    assert (end["event_id"], end["end"]) == (7, "1970-01-01T00:01:52.000Z")
    assert (end["receiver"], end["key"]) == ("box", "k")


async def test_an_outage_is_waited_out_and_a_refused_notice_is_given_up(caplog):
    async with hook([503, 520, 522, 522, 522, 524, 200, 500, 307, 404]) as server:
        config = settings(webhooks={"url": server.hook, "channels": ["A", "B", "C"]})
        async with open_notifier(config) as notifier:
            for name in "ABXC":
                notifier.channel(name, "no signal")
            notifier.reconfigure(config)
            await until(lambda: len(server.got) == 2)
            assert notifier.dropped == 1
    assert [notice["channel"] for notice in server.got] == ["A", "C"]
    assert "HTTP status 503" in caplog.text and "hunter2" not in caplog.text


async def test_a_signed_address_and_a_password_in_any_script_arrive_as_given():
    async with hook() as server:
        url = server.hook.replace("//", "//me:пароль@") + "?sig=a%2Fb%7e%3D&k=%2c"
        async with open_notifier(settings(webhooks={"url": url})) as notifier:
            notifier.channel("News", "no signal")
            await until(lambda: server.got)
    assert server.last.raw_path == "/hunter2?sig=a%2Fb%7e%3D&k=%2c"
    assert base64.b64decode(server.last.headers["Authorization"].split()[1]).decode() == "me:пароль"


async def test_a_server_that_asks_for_a_pause_gets_it():
    async with hook([429]) as server, open_notifier(settings(webhooks={"url": server.hook})) as one:
        asked_s = time.monotonic()
        one.channel("News", "no signal")
        await until(lambda: server.got)
        assert time.monotonic() - asked_s > 0.95


async def test_each_destination_follows_an_event_that_changes_its_filter():
    async with hook() as every, hook() as old, hook() as new:
        webhooks = [
            {"url": every.hook},
            {"url": old.hook, "filters": "advert", "on": ["event_start", "event_end"]},
            {"url": new.hook, "filters": "long"},
        ]
        async with open_notifier(settings(webhooks=webhooks)) as notifier:
            notifier.event(EVENT)
            notifier.event(EVENT._replace(filter="long"))
            last = {"differs": ("sound",), "resembles": ("advert",), "checked": True}
            notifier.event(EVENT._replace(filter="long", open=False, **last))
            await until(lambda: [len(server.got) for server in (every, old, new)] == [3, 2, 2])
    start, corrected, end = (
        ("event_start", "advert"),
        ("event_corrected", "long"),
        ("event_end", "long"),
    )
    assert [[(n["type"], n["filter"]) for n in server.got] for server in (every, old, new)] == [
        [start, corrected, end],
        [start, corrected],
        [("event_start", "long"), end],
    ]
    assert (old.got[1]["previous_filter"], old.got[1]["event_id"]) == ("advert", 7)
    assert [new.got[1][key] for key in last] == [["sound"], ["advert"], True]


KILLED = """
import asyncio, os, sys
from tests.notify.test_notifier import *

async def main():
    async with telling(sys.argv[1], sys.argv[2]) as (store, notifier):
        notifier.channel("News", "no signal")
        store.save_event(EVENT)
        await store.flush()
        await store.flush()  # and the notice of it
        store.save_event(EVENT._replace(id=8, open=False))
        store._committer.flush(30)  # the loop gets no turn in which to tell of it
        os._exit(9)
asyncio.run(main())
"""


@asynccontextmanager
async def telling(state_dir, url, **webhook):
    def tell(rows):
        for event in rows:
            notifier.event(event)

    config = Config(state_dir=state_dir, notifications={"webhooks": {"url": url, **webhook}})
    async with (
        open_store(config, tell, lambda *alarm: None) as store,
        open_notifier(config, store.save, store.unsent) as notifier,
    ):
        yield store, notifier


async def test_a_kill_loses_no_notice(tmp_path):
    async with hook([503] * 10_000) as server:
        command = sys.executable, "-c", KILLED, tmp_path, server.hook
        assert await (await asyncio.create_subprocess_exec(*command)).wait() == 9
        server.statuses.clear()
        async with telling(tmp_path, server.hook, timeout="5s"):
            await until(lambda: len(server.got) == 5)
        async with telling(tmp_path, server.hook) as (store, _):
            assert store.unsent == ([], [])
    assert [(notice["type"], notice.get("event_id")) for notice in server.got] == [
        ("channel_lost", None),
        *(("event_start", 7), ("event_end", 7), ("event_start", 8), ("event_end", 8)),
    ]


async def test_dead_destinations_delay_nothing_and_their_queues_are_bounded(caplog, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        async with hook([None]) as hung, hook() as healthy:
            urls = [f"http://{dead}/hunter2", hung.hook, healthy.hook]
            config = settings(
                webhooks=[{"url": url, "timeout": "1h"} for url in urls],
                mqtt={"url": f"mqtt://{dead}"},
            )
            async with open_notifier(config) as notifier:
                for number in range(20):
                    notifier.channel(str(number), "no signal")
                    await until(lambda count=number + 1: len(healthy.got) == count)
                assert notifier.dropped == 3 * 15
                await until(lambda: caplog.text.count("refused") == 2)
    assert "hunter2" not in caplog.text


async def test_a_command_gets_names_as_text(tmp_path):
    name, out = '$(touch x); `a` "b" 新闻', tmp_path / "out"
    script = 'cat > "$0.new"; printf %s "$STBFILTER_CHANNEL" >> "$0.new"; mv "$0.new" "$0"'
    config = settings(commands={"run": ["sh", "-c", script, str(out)], "on": "event_end"})
    async with open_notifier(config) as notifier:
        notifier.event(EVENT._replace(channel=name, open=False))
        await until(out.exists)
    notice, variable = out.read_text().split("\n")
    assert json.loads(notice)["channel"] == variable == name


async def test_a_command_that_hangs_or_is_missing_is_given_up(caplog, tmp_path):
    hanging = {"run": [sys.executable, "-c", "import time; time.sleep(60)"], "timeout": "50ms"}
    async with open_notifier(settings(commands=[hanging, {"run": f"{tmp_path}/a b"}])) as notifier:
        notifier.alarm("recordings", "full")
        await until(lambda: notifier.dropped == 2)
    assert "timeout" in caplog.text and "cannot be started" in caplog.text


class Broker:
    def __init__(self, mosquitto, folder, rules="allow_anonymous true"):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (folder / "broker.conf").write_text(f"listener {self.port} 127.0.0.1\n{rules}")
        self._command = [mosquitto, "-c", folder / "broker.conf"]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.PIPE)
        assert any(b"running" in line for line in self._process.stderr)

    def stop(self):
        self._process.kill()
        self._process.communicate()

    @asynccontextmanager
    async def watch(self):
        """The last message of every topic."""

        async def follow():
            async for message in client.messages:
                seen[message.topic.value] = message.payload.decode()

        seen = {}
        async with aiomqtt.Client("127.0.0.1", self.port) as client:
            await client.subscribe("#")
            task = asyncio.create_task(follow())
            yield seen
            task.cancel()


@pytest.fixture
def broker(program, tmp_path):
    broker = Broker(program("mosquitto"), tmp_path)
    yield broker
    broker.stop()


def is_on(seen, topic):
    return json.loads(seen.get(topic) or "{}").get("on")


async def test_two_receivers_announce_themselves_to_home_assistant(broker):
    one, two = (settings(name, mqtt={"url": broker.url}) for name in ("one", "two"))
    sensor = "homeassistant/binary_sensor/stbfilter_one/filters_advert/config"
    async with broker.watch() as seen, open_notifier(two) as other:
        other.lineup(["News"], ["advert"])
        async with open_notifier(one) as notifier:
            notifier.lineup(["News", "A/B #+"], ["advert"])
            notifier.channel("News", None)
            notifier.event(EVENT)
            entity = json.loads(await until(lambda: seen.get(sensor)))
            await until(lambda: is_on(seen, entity["state_topic"]))
            await until(lambda: is_on(seen, "stbfilter/two/filters/advert") is False)
            assert seen[entity["availability_topic"]] == "online"
            assert is_on(seen, "stbfilter/one/channels/News")
            assert json.loads(seen["stbfilter/one/notices"])["type"] == "event_start"
            image = "homeassistant/image/stbfilter_one/picture/config"
            link = seen[json.loads(await until(lambda: seen.get(image)))["url_topic"]]
            assert link == json.loads(seen["stbfilter/one/notices"])["picture"]
            assert link.startswith("http://127.0.0.1:8080/")
            notifier.event(EVENT._replace(filter="another"))
            await until(lambda: not is_on(seen, entity["state_topic"]))
        await until(lambda: seen["stbfilter/one/status"] == "offline")
        async with open_notifier(one) as notifier:
            notifier.lineup(["News"], [])
            await until(lambda: seen[sensor] == "")
        assert seen["stbfilter/two/status"] == "online"
        assert await until(lambda: seen.get(sensor.replace("_one", "_two")))


async def test_the_late_will_of_a_dead_connection_is_put_right(broker):
    status = "stbfilter/box/status"
    async with broker.watch() as seen, open_notifier(settings(mqtt={"url": broker.url})):
        await until(lambda: seen.pop(status, None) == "online")
        async with aiomqtt.Client("127.0.0.1", broker.port) as ghost:
            await ghost.publish(status, "offline", 1, retain=True)
        await until(lambda: seen.get(status) == "online")


async def test_state_and_notices_reach_a_broker_that_was_away(broker, caplog):
    async with open_notifier(settings(mqtt={"url": broker.url})) as notifier:
        notifier.lineup(["News"], [])
        async with broker.watch() as seen:
            await until(lambda: "stbfilter/box/channels/News" in seen)
        assert "publishing under stbfilter/box" in caplog.text
        broker.stop()
        await until(lambda: "notices wait" in caplog.text)
        notifier.alarm("recordings", "full")
        broker.start()
        async with broker.watch() as seen:
            await until(lambda: is_on(seen, "stbfilter/box/storage"))
            notifier.channel("News", "no signal")
            await until(lambda: "channel_lost" in seen.get("stbfilter/box/notices", ""))
        assert notifier.dropped == 0


@pytest.fixture
def locked_broker(program, tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    subject = "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    for name, arguments in [
        ("openssl", f"{request} {subject}"),
        ("mosquitto_passwd", "-b -c users me hunter2@"),
    ]:
        subprocess.run([program(name), *arguments.split()], cwd=tmp_path, check=True)
    rules = [f"certfile {tmp_path}/cert", f"keyfile {tmp_path}/key", f"user {getpass.getuser()}"]
    rules.append(f"password_file {tmp_path}/users")
    broker = Broker(program("mosquitto"), tmp_path, "\n".join(rules))
    yield broker
    broker.stop()


async def test_tls_and_passwords_are_checked(locked_broker, tmp_path, caplog):
    def login(password, **more):
        url = f"mqtts://me:{password}@127.0.0.1:{locked_broker.port}"
        return settings(mqtt={"url": url, **more})

    async with open_notifier(login("hunter2%40")) as notifier:
        await until(lambda: "certificate verify failed" in caplog.text)
        notifier.reconfigure(login("hunter2", ca_file=tmp_path / "cert"))
        await until(lambda: "Not authorized" in caplog.text)
        notifier.reconfigure(login("hunter2%40", ca_file=tmp_path / "cert"))
        await until(lambda: "publishing under" in caplog.text)
    assert "hunter2" not in caplog.text


def test_topics_differ_when_names_or_receivers_do(tmp_path):
    assert len({topic_name(name) for name in ["A B", "A/B", "A_B", "新闻", "体育"]}) == 5
    assert receiver_id(Config(state_dir=tmp_path / "a")) != receiver_id(Config(state_dir=tmp_path))
