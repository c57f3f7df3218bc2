"""`command`, and the relay's guards. tests/daemon/test_servers.py has the real servers."""

import asyncio
import socket

import psutil
import pytest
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
    async def redirect(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(f"RTSP/1.0 302 Moved\r\nCSeq: 1\r\nLocation: {elsewhere}\r\n\r\n".encode())
        writer.close()

    with socket.create_server(("127.0.0.2", 0)) as other:
        elsewhere = f"rtsp://127.0.0.2:{other.getsockname()[1]}/1"
        async with await asyncio.start_server(redirect, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            _, fault = await outcome(parse_address(f"rtsp://me:secret@127.0.0.1:{port}/1"))
        assert "not given the password" in fault
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_machine_without_libsrt_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr(srt, "LIBRARIES", ("libsrt-absent.so",))
    with pytest.raises(StbfilterError, match=r"needs libsrt.*apt install"):
        next(srt.receive_srt(parse_address("srt://127.0.0.1:9000")))
