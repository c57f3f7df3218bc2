"""A real receiver and a real head-end as processes, for the panel's tests and benchmark."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

from stbfilter.storage.credentials import Credentials
from tests.support import footage

ADVERT, OTHER = 2, 7
"""The seeds of a scene that `broadcasting` airs, and of one that it does not."""


class Receiver(requests.Session):
    """Calls the API with a token. Paths are relative."""

    def __init__(self, url, log, state_dir, pid):
        super().__init__()
        self.trust_env = False
        self.url, self.log, self.state_dir, self.pid = url, log, state_dir, pid
        self.credentials = Credentials(state_dir)
        self.token = self.credentials.add_token(f"test {pid}")
        self.headers["Authorization"] = f"Bearer {self.token}"

    @property
    def password(self):
        return re.search(r"password is (\S+)", self.log.read_text())[1]

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 120, **options})

    def call(self, method, path, **options):
        """The JSON of a call that must succeed."""
        response = self.request(method, path, **options)
        assert response.ok, response.text
        return response.json() if response.content else None

    def read(self, path, **query):
        return self.call("GET", path, params=query)

    def add_filter(self, name, file, **settings):
        example = self.call("POST", "api/examples", data=file.read_bytes())
        body = {"name": name, "example": example["id"], **settings}
        return self.call("POST", "api/filters", json=body)


def eventually(condition, timeout_s=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return value


@contextmanager
def command(module, *arguments, **options):
    code = f"from stbfilter.cli.{module} import main; main()"
    with subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def receiving(folder, panel=None, **settings):
    """Runs `stbfilter run` with its files in `folder`."""
    config, log = folder / "stbfilter.yaml", folder / "receiver.log"
    panel = {"listen": "127.0.0.1:0", **(panel or {})}
    config.write_text(json.dumps({"state_dir": "state", "panel": panel, **settings}, default=str))

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"the panel is at (\S+)", log.read_text())

    with log.open("w") as out, command("main", "run", "--config", config, stderr=out) as process:
        url = eventually(address, timeout_s=300)[1]
        with Receiver(url, log, folder / "state", process.pid) as receiver:
            yield receiver
    assert "Traceback" not in log.read_text(), log.read_text()


def free_address():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"udp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def broadcasting(folder):
    """Yields the address of an MPEG-2 channel with sound, which airs the advert every 9 s."""
    parts = [(1, 2), (ADVERT, 4), (3, 3)]
    source = footage.video(folder / "channel.ts", parts, codec="mpeg2video", sound=True)
    address = free_address()
    with command("headend", source, address, "--loop", stderr=subprocess.DEVNULL):
        yield address
