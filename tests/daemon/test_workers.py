import os
import time

import pytest

from stbfilter.daemon.workers import WorkerDied, Workers
from stbfilter.errors import StbfilterError


async def test_a_worker_that_fails_in_any_way_is_only_an_error():
    workers = Workers()

    async def run(job, *arguments):
        async with workers.worker() as worker:
            return await worker.run(1, job, *arguments)

    try:
        assert await run(os.getpid) != await run(os.getpid)
        with pytest.raises(WorkerDied):
            await run(time.sleep, 60)
        with pytest.raises(WorkerDied):
            await run(os._exit, 1)
        with pytest.raises(StbfilterError, match="GiB of memory"):
            await run(bytearray, 5 << 30)
        assert await run(len, bytes(5_000_000)) == 5_000_000
    finally:
        workers.close()
