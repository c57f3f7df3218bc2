"""`stbfilter run` as a process, seen as its users see it: API, metrics, database and log."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from collections import defaultdict
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from stbfilter.storage.credentials import Credentials
from stbfilter.storage.database import connect
from stbfilter.storage.events import Selection, all_events

START_S = 280  # The first start compiles the kernels.


def wait_for(condition, timeout_s=40, period_s=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(period_s)
    return value


def playback_errors(path):
    """What ffmpeg complains of in decoding a whole file."""
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", path, "-f", "null", "-"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stderr or done.returncode or ""


class Receiver:
    """Use it in a `with`. Settings are those of the configuration file."""

    def __init__(self, folder, **settings):
        self.folder, self.process = Path(folder), None
        self.config, self.state_dir = self.folder / "stbfilter.yaml", self.folder / "state"
        self.command = [Path(sys.executable).with_name("stbfilter"), "run", "--config", self.config]
        self.environment = {}
        self.settings = {"state_dir": "state", "panel": {"listen": "127.0.0.1:0"}}
        self.state_dir.mkdir(parents=True, exist_ok=True)
        self.configure(**settings)
        self._token = Credentials(self.state_dir).add_token(uuid.uuid4().hex)
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._systemd = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, kind, *_):
        self.kill()
        if kind:
            print(self.log[-5000:], file=sys.stderr)
        else:
            assert "Traceback" not in self.log, self.log

    def configure(self, **settings):
        self.settings |= settings
        plain = json.loads(json.dumps(self.settings, default=str))
        self.config.write_text(yaml.safe_dump(plain), encoding="utf-8")

    def launch(self):
        if self._systemd:
            self._systemd.close()
        name = uuid.uuid4().hex
        self._systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._systemd.bind(f"\0{name}")
        self._systemd.settimeout(0.1)
        environment = os.environ | self.environment | {"NOTIFY_SOCKET": f"@{name}"}
        with (self.folder / "log").open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment)

    def start(self):
        """Returns the seconds that it took to be ready."""
        started_s = time.monotonic()
        self.launch()
        self.notified("READY=1", START_S)
        return time.monotonic() - started_s

    def notified(self, assignment, timeout_s=40):
        """Wait until systemd would be told this. Returns the whole message."""

        def heard():
            assert self.process.poll() is None, self.log
            with contextlib.suppress(TimeoutError):
                message = self._systemd.recv(4096).decode()
                return assignment in message.split("\n") and message

        return wait_for(heard, timeout_s, period_s=0)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._systemd.close()

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")

    def request(self, path, data=None, method=None, kind="application/octet-stream"):
        def url():
            this_run = (self.folder / "log").read_bytes()[self._log_start :]
            return re.search(rb"the panel is at (\S+)/\n", this_run)

        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        asked = urllib.request.Request(
            wait_for(url)[1].decode() + path, data, headers, method=method
        )
        with self._opener.open(asked, timeout=120) as response:
            return response.read()

    def api(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        return json.loads(self.request(f"/api/{path}", data, method, "application/json") or "null")

    def channels(self):
        return {channel["name"]: channel for channel in self.api("channels")["items"]}

    def states(self):
        return {name: channel["state"] for name, channel in self.channels().items()}

    def metric(self, name):
        """A counter of each channel."""
        values = defaultdict(int)
        for family in text_string_to_metric_families(self.request("/metrics").decode()):
            if family.name == f"stbfilter_channel_{name}":
                values.update((one.labels["channel"], int(one.value)) for one in family.samples)
        return values

    def query(self, function, *arguments):
        with contextlib.closing(connect(self.state_dir)) as db:
            return function(db, *arguments)

    def events(self, channel=None):
        return self.query(
            lambda db: list(all_events(db, Selection(channels=(channel,) if channel else ())))
        )

    def recordings(self):
        return self.api("recordings")["items"]
