"""Running the real programs for the demo, as systemd would, and never leaving one behind."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from stbfilter.errors import StbfilterError

_PR_SET_PDEATHSIG = 1
_STOP_S = 20


class Service:
    """The head-end or the receiver, run as systemd would run it."""

    def __init__(
        self, title: str, process: subprocess.Popen[bytes], link: socket.socket, config: Path
    ) -> None:
        self._title, self._process, self._link, self._config = title, process, link, config
        self._is_up = False

    def wait_until_ready(self) -> None:
        while True:
            self.check()
            with suppress(TimeoutError):
                if b"READY=1" in self._link.recv(4096).split(b"\n"):
                    self._is_up = True
                    return

    def reload(self, settings: dict[str, Any]) -> None:
        _write(self._config, settings)
        self._process.send_signal(signal.SIGHUP)
        self.wait_until_ready()

    def check(self) -> None:
        if (status := self._process.poll()) is not None:
            log = self._config.with_suffix(".log").read_text(errors="replace").splitlines()
            last = log[-1].removeprefix("error: ") if log else "it gave no reason"
            raise StbfilterError(f"the {self._title} stopped with status {status}: {last}")

    def close(self) -> None:
        """One that is still starting has nothing to save, and may be deaf while it compiles."""
        try:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_S if self._is_up else 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


@contextmanager
def service(
    title: str, command: Sequence[str], config: Path, settings: dict[str, Any]
) -> Iterator[Service]:
    """`command` is a module with a `main`, and its first arguments. It logs beside `config`."""
    _write(config, settings)
    with (
        TemporaryDirectory() as short,  # a socket's path holds 107 bytes at most
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link,
        config.with_suffix(".log").open("wb") as log,
    ):
        link.bind(f"{short}/notify")
        link.settimeout(0.2)
        process = subprocess.Popen(
            [sys.executable, "-Pm", __name__, str(os.getpid()), *command, "--config", config],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {"NOTIFY_SOCKET": link.getsockname(), "TMPDIR": short},
            start_new_session=True,
        )
        with closing(Service(title, process, link, config)) as running:
            yield running


def _write(config: Path, settings: dict[str, Any]) -> None:
    config.write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), "utf-8")


def _become_service() -> None:
    """Run a command that ends with the demo, even if that is killed outright."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
    if os.getppid() == int(sys.argv.pop(1)):
        import_module(sys.argv.pop(1)).main()


if __name__ == "__main__":
    _become_service()
