"""`command`, and the relay's guards. tests/daemon/test_servers.py has the real servers."""

import asyncio

import psutil
import pytest
import uvloop
from pydantic import ValidationError

from stbfilter.config.channels import ChannelConfig
from stbfilter.config.lineup import load_config
from stbfilter.errors import StbfilterError
from stbfilter.net import srt
from stbfilter.net.address import CommandAddress, parse_address
from tests.support.provider import Heard, outcome


async def test_a_command_runs_beside_the_file_with_no_shell(tmp_path):
    (tmp_path / "$HOME; a.ts").write_bytes(b"G" * 188)
    (tmp_path / "c.yaml").write_text("channels: [{name: a, command: [cat, '$HOME; a.ts', b.ts]}]")
    (channel,) = load_config(tmp_path / "c.yaml").channels
    data, fault = await outcome(channel.address)
    assert (data, channel.shown_address) == (b"G" * 188, "the program cat")
    assert "ended with status 1 and said 'cat: b.ts: " in fault


async def test_a_command_gets_neither_systemds_socket_nor_its_credentials(tmp_path, monkeypatch):
    for name in ("NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY", "TUNER"):
        monkeypatch.setenv(name, name.lower())
    command = "printenv", "NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY", "TUNER"
    assert (await outcome(CommandAddress(command, tmp_path)))[0] == b"tuner\n"


def test_a_program_that_closes_its_input_at_once_is_told_of_on_the_receivers_loop(tmp_path):
    for _ in range(5):
        _, fault = uvloop.run(outcome(CommandAddress(("false",), tmp_path)))
        assert "ended with status 1" in fault


def test_a_command_comes_from_neither_the_api_nor_the_database(tmp_path):
    stored = '{"name": "a", "command": ["true"]}'
    with pytest.raises(ValidationError, match="only in the configuration file"):
        ChannelConfig.model_validate_json(stored, context={"folder": tmp_path})
    with pytest.raises(ValidationError, match="only in the configuration file"):
        ChannelConfig(name="a", command=["true"])


async def test_a_missing_program_is_named(tmp_path):
    _, fault = await outcome(CommandAddress(("./absent",), tmp_path))
    assert fault.startswith("cannot run ./absent: No such file or directory; install it")


async def test_closing_ends_the_program_and_its_children(tmp_path):
    async with Heard(CommandAddress(("sh", "-c", "sleep 50 & echo $!; wait"), tmp_path)) as heard:
        await heard.until(lambda: heard.data)
        child = psutil.Process(int(heard.data))
    await heard.until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


async def test_an_rtsp_redirect_takes_no_password_to_another_server():
    """FFmpeg sees to this, and its older releases did not."""
    asked = {"127.0.0.1": b"", "127.0.0.2": b""}

    async def answer(reader, writer):
        host = writer.get_extra_info("sockname")[0]
        while request := await reader.read(4096):
            asked[host] += request
            status = '401 No\r\nWWW-Authenticate: Basic realm="tv"'
            if host == "127.0.0.1" and b"Authorization" in request:
                status = "200 OK" if request.startswith(b"OPTIONS") else f"302 Moved\r\n{moved}"
            number = request.split(b"CSeq: ")[1].split()[0].decode()
            writer.write(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n\r\n".encode())
        writer.close()

    home, other = [await asyncio.start_server(answer, host, 0) for host in asked]
    async with home, other:
        home_port, other_port = (server.sockets[0].getsockname()[1] for server in (home, other))
        moved = f"Location: rtsp://127.0.0.2:{other_port}/1"
        _, fault = await outcome(parse_address(f"rtsp://me:secret@127.0.0.1:{home_port}/1"))
    assert "check the user and password" in fault
    assert asked["127.0.0.2"] and b"Authorization" not in asked["127.0.0.2"]


def test_a_machine_without_libsrt_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr(srt, "LIBRARIES", ("libsrt-absent.so",))
    with pytest.raises(StbfilterError, match=r"needs libsrt.*apt install"):
        next(srt.receive_srt(parse_address("srt://127.0.0.1:9000")))
