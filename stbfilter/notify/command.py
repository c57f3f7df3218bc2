"""Notices as runs of the user's program. No shell is involved, so names stay text."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import suppress

from stbfilter.config.notifications import CommandConfig
from stbfilter.environment import child_environment
from stbfilter.memory_file import memory_file
from stbfilter.notify.outbox import Notice, Outbox, RejectedError, encode

_POLL_S = 0.01
_MAX_VARIABLE_BYTES = 100_000  # Linux starts no program with one of 128 KiB


async def serve_command(config: CommandConfig, outbox: Outbox) -> None:
    await outbox.deliver(lambda notice: _run(config, notice))


async def _run(config: CommandConfig, notice: Notice) -> None:
    try:
        # uvloop's own way to start a process forks, which holds up reception while it copies.
        process = await asyncio.to_thread(_start, config.run, notice)
    except OSError as error:
        raise RejectedError(f"cannot be started: {error.strerror}") from None
    try:
        async with asyncio.timeout(config.timeout_s):
            while process.poll() is None:  # noqa: ASYNC110 (waiting would take up a thread)
                await asyncio.sleep(_POLL_S)
    except TimeoutError:
        raise RejectedError(f"was stopped after its timeout of {config.timeout_s:g} s") from None
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(process.wait, 1)
    if process.returncode:
        raise RejectedError(f"ended with status {process.returncode}")


def _start(run: tuple[str, ...], notice: Notice) -> subprocess.Popen[bytes]:
    environment = child_environment()
    for key, value in notice.items():
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
        if len(text.encode(errors="replace")) <= _MAX_VARIABLE_BYTES:
            environment[f"STBFILTER_{key.upper()}"] = text.replace("\0", "")
    with memory_file(encode(notice) + b"\n") as stdin:
        return subprocess.Popen(
            run, stdin=stdin, stdout=subprocess.DEVNULL, env=environment, start_new_session=True
        )
