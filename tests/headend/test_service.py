"""The real program, as a shell and systemd run it."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.support.annotated import Stream, assert_only_annotated
from tests.support.listener import Listener, free_port, wait_for

PROGRAM = Path(sys.executable).with_name("stbfilter-headend")


def test_pipes_give_the_same_stream_as_files(plain, annotate):
    result = subprocess.run(
        [PROGRAM, "-", "-"], input=plain.read_bytes(), capture_output=True, check=True
    )
    piped, filed = Stream(result.stdout), Stream(annotate(plain.read_bytes())[0])
    assert_only_annotated(Stream(plain.read_bytes()), piped)
    assert [item[1:] for item in piped.items()] == [item[1:] for item in filed.items()]
    assert result.stderr.startswith(b"16 S-frames")


def test_bad_usage_is_one_line_and_status_2():
    result = subprocess.run([PROGRAM, "in.ts"], capture_output=True, text=True, check=False)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def descendants(pid):
    paths = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in paths for child in path.read_text().split()]
    return {child: descendants(child) for child in children}


class Service:
    def __init__(self, folder, stack, **channels):
        self._path, self._port = folder / "headend.yaml", free_port(socket.SOCK_STREAM)
        self.log = folder / "log"
        self._systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._systemd.bind("")
        self._systemd.settimeout(300)  # a first start compiles
        self.configure(**channels)
        name = "@" + self._systemd.getsockname()[1:].decode()
        self.process = subprocess.Popen(
            [PROGRAM, "--config", self._path],
            env=os.environ | {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "3000000"},
            stderr=stack.enter_context(self.log.open("w")),
        )
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def configure(self, **channels):
        lines = [f"metrics: {{listen: {self._port}}}", "delay: 0.3", "channels:"]
        for name, (source, listener) in channels.items():
            output = f"udp://{listener.place}"
            lines.append(f"- {{name: {name}, input: {source}, output: '{output}', loop: true}}")
        self._path.write_text("\n".join(lines))

    def expect(self, state):
        while state not in self._systemd.recv(1000).decode():
            pass

    def reload(self):
        self.process.send_signal(signal.SIGHUP)
        self.expect("RELOADING=1")
        self.expect("READY=1")

    def metric(self, name, channel):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self._port}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
        values = {(s.name, s.labels["channel"]): s.value for f in families for s in f.samples}
        return values.get((f"stbfilter_headend_{name}", channel))

    def channel_pids(self):
        return {pid for children in descendants(self.process.pid).values() for pid in children}


def test_one_channel_is_undisturbed_by_all_that_befalls_the_others(constant, tmp_path):
    with ExitStack() as stack:
        steady, other = stack.enter_context(Listener()), stack.enter_context(Listener())
        service = Service(tmp_path, stack, steady=(constant, steady))
        service.expect("READY=1")
        service.expect("WATCHDOG=1")
        wait_for(lambda: service.metric("s_frames_total", "steady"))
        steady_pids = service.channel_pids()

        service.configure(steady=(constant, steady), other=(tmp_path / "late.ts", other))
        service.reload()
        wait_for(lambda: "late.ts" in service.log.read_text())
        (tmp_path / "late.ts").symlink_to(constant)
        wait_for(lambda: service.metric("s_frames_total", "other"))
        restarts = service.metric("restarts_total", "other")
        (other_pid,) = service.channel_pids() - steady_pids
        os.kill(other_pid, signal.SIGKILL)
        wait_for(lambda: service.metric("restarts_total", "other") > restarts)
        wait_for(lambda: service.metric("up", "other"))

        (tmp_path / "headend.yaml").write_text("chanels: []")
        service.reload()
        wait_for(lambda: "did you mean 'channels'" in service.log.read_text())
        assert service.metric("up", "other") == 1

        service.configure(steady=(constant, steady))
        service.reload()
        assert service.metric("up", "other") is None
        assert service.metric("restarts_total", "steady") == 0
        service.process.terminate()
        service.expect("STOPPING=1")
        assert service.process.wait(60) == 0
    assert "Traceback" not in service.log.read_text()
    stream = Stream(steady.data)
    assert stream.continuity_errors() == 0
    assert len(stream.s_frames()) > 5
