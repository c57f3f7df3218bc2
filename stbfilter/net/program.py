"""A transport stream from a program's standard output."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE
from typing import NoReturn

from stbfilter.environment import child_environment
from stbfilter.errors import StbfilterError
from stbfilter.memory_file import memory_file
from stbfilter.net.address import CommandAddress, RelayAddress, redact
from stbfilter.net.connection import GATHER_S, STALL_S, Connection

_BUFFER_BYTES = 2 << 20
_COMPLAINT_BYTES = 300
_STOP_S = 2
_CREDENTIALS = "CREDENTIALS_DIRECTORY"  # a stream's program must not find what systemd gave us


async def read_command(address: CommandAddress, connection: Connection) -> NoReturn:
    status, complaint = await _read_program(address.arguments, connection, address.folder)
    ending = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    said = f" and said '{complaint}'" if complaint else ""
    raise StbfilterError(f"{address} {ending}{said}; try the command by hand, as the same user")


async def read_relay(address: RelayAddress, connection: Connection) -> NoReturn:
    """The relay bounds its own waits, but for that of a listener, which has no end."""
    if address.listens:
        connection.fault = "no SRT sender calls; check its address and passphrase, and the firewall"
    arguments = sys.executable, "-P", "-m", "stbfilter.net.relay"
    stall_s = None if address.listens else STALL_S
    status, complaint = await _read_program(
        arguments, connection, None, address.url.encode(), stall_s
    )
    crashed = "the stream's reader crashed; check that the stream plays elsewhere"
    raise StbfilterError(complaint if status > 0 and "; " in complaint else crashed)


async def _read_program(
    arguments: Sequence[str],
    connection: Connection,
    folder: Path | None,
    told: bytes = b"",
    stall_s: float | None = STALL_S,
) -> tuple[int, str]:
    """Deliver the output, and return the exit status and the last line of standard error.

    `told` is the standard input: unlike an argument, other users cannot see it.
    """
    try:
        with memory_file(told) as stdin:
            process = await asyncio.create_subprocess_exec(
                *arguments,
                stdin=stdin,
                stdout=PIPE,
                stderr=PIPE,
                cwd=folder,
                env=child_environment(_CREDENTIALS),
                limit=_BUFFER_BYTES,
                start_new_session=True,
            )
    except OSError as error:
        raise StbfilterError(
            f"cannot run {arguments[0]}: {error.strerror}; install it, or give its full path"
        ) from None
    assert process.stdout and process.stderr
    complaint = asyncio.create_task(_last_line(process.stderr))
    try:
        while chunk := await asyncio.wait_for(process.stdout.read(_BUFFER_BYTES), stall_s):
            await connection.deliver(chunk)
            await asyncio.sleep(GATHER_S)
        async with asyncio.timeout(_STOP_S):
            return await process.wait(), await complaint
    except TimeoutError:
        raise StbfilterError("the stream stopped coming; check its source") from None
    finally:
        connection.mark_break()
        complaint.cancel()
        await _stop(process)


async def _last_line(errors: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await errors.read(_BUFFER_BYTES):
        tail = (tail + chunk)[-_BUFFER_BYTES:]
        await asyncio.sleep(GATHER_S)
    last = b"".join(tail.strip().splitlines()[-1:])
    return redact(last.decode(errors="replace"))[:_COMPLAINT_BYTES]


async def _stop(process: asyncio.subprocess.Process) -> None:
    """End the program and its children, which would otherwise keep a tuner."""
    assert process.stdout
    try:
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            os.killpg(process.pid, signal.SIGTERM)
            async with asyncio.timeout(_STOP_S):
                while await process.stdout.read(_BUFFER_BYTES):
                    pass
                await process.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
