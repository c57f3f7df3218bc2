"""Waiting for a condition, with a deadline that a busy machine can meet."""

import asyncio
import time


async def until(condition, timeout_s=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)
    return value
