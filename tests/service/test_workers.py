import asyncio
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from stbfilter.errors import StbfilterError
from stbfilter.service import workers as workers_module
from stbfilter.service.workers import WorkerDied, WorkerLost, Workers
from tests.support.waiting import until


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
async def workers():
    workers = Workers("json")
    yield workers
    workers.close()


async def test_a_worker_that_fails_in_any_way_is_only_an_error(workers):
    assert await workers.run(60, os.getpid) != await workers.run(60, os.getpid)
    with pytest.raises(WorkerDied):
        await workers.run(0.1, time.sleep, 60)
    with pytest.raises(WorkerDied):
        await workers.run(60, os._exit, 1)
    with pytest.raises(StbfilterError, match="No such file"):
        await workers.run(60, os.stat, "")
    assert await workers.run(60, len, bytes(5_000_000)) == 5_000_000


async def test_only_the_job_in_hand_is_blamed_for_a_crash(workers):
    async with workers.worker() as worker:
        jobs = worker.run(60, os._exit, 1), worker.run(60, os.getpid)
        outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [WorkerDied, WorkerLost]


async def test_the_limit_holds_for_a_worker_that_no_longer_reads(workers):
    async with workers.worker() as worker:
        os.kill(await worker.run(60, os.getpid), signal.SIGSTOP)
        with pytest.raises(WorkerDied):
            await asyncio.wait_for(worker.run(0.2, len, bytes(5_000_000)), 5)


async def test_closing_ends_even_a_stopped_worker(workers):
    async with workers.worker() as worker:
        pid = await worker.run(60, os.getpid)
        os.kill(pid, signal.SIGSTOP)
    await until(lambda: is_gone(pid))


async def test_the_nursery_is_replaced_if_it_dies_and_ends_when_idle(workers, monkeypatch):
    monkeypatch.setattr(workers_module, "LONG_LINGER_S", 0)
    async with workers.worker(linger_s=0) as worker:
        first = await worker.run(60, os.getppid)
        os.kill(first, signal.SIGKILL)
        await until(lambda: is_gone(first))
        second = await workers.run(60, os.getppid)
        assert second != first
        assert await worker.run(60, abs, -1) == 1
    await until(lambda: is_gone(second))


def test_a_busy_worker_and_its_nursery_end_with_their_owner():
    script = """
import asyncio, os, time
from stbfilter.service.workers import Workers
async def main():
    worker = Workers("json").start()
    print(await worker.run(60, os.getpid), await worker.run(60, os.getppid), flush=True)
    await worker.run(60, time.sleep, 60)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as owner:
        pids = [int(pid) for pid in owner.stdout.readline().split()]
        owner.kill()
    assert len(pids) == 2
    asyncio.run(until(lambda: all(map(is_gone, pids))))
