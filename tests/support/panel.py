"""A real receiver and a real head-end as processes, for the panel's tests and benchmark."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import requests

from stbfilter.storage.credentials import Credentials
from tests.support import footage
from tests.support.receiver import Receiver, wait_for

ADVERT, OTHER = 2, 7
"""The seeds of a scene that `broadcasting` airs, and of one that it does not."""


class Client(requests.Session):
    """Calls a receiver's API with a token. Paths are relative."""

    def __init__(self, url, state_dir):
        super().__init__()
        self.trust_env = False
        self.url, self.state_dir, self.credentials = url, state_dir, Credentials(state_dir)
        self.token = self.credentials.add_token(url)
        self.headers["Authorization"] = f"Bearer {self.token}"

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


@contextmanager
def receiving(folder, panel=None, **settings):
    """Yields a client, which also knows the `process`, and the `passwords` that were logged."""
    receiver = Receiver(folder, panel={"listen": "127.0.0.1:0", **(panel or {})}, **settings)
    (folder / "log").unlink(missing_ok=True)
    with receiver:
        url = wait_for(lambda: re.search(r"the panel is at (\S+)\n", receiver.log))[1]
        with Client(url, receiver.state_dir) as client:
            client.process = receiver.process
            client.passwords = re.findall(r"password is (\S+)", receiver.log)
            yield client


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
    program = Path(sys.executable).with_name("stbfilter-headend")
    with subprocess.Popen([program, source, address, "--loop"]) as headend:
        try:
            yield address
        finally:
            headend.terminate()
