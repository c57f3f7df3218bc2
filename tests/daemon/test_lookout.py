"""A close look that cannot be had is settled with no verdict, so that its event still ends."""

import asyncio

import pytest

from stbfilter.daemon import lookout
from stbfilter.daemon.budget import Budget
from stbfilter.daemon.pool import Pool
from tests.support.receiver import wait_for


class Asker:
    """A channel whose footage is not a stream."""

    def __init__(self):
        self.verdicts, self.footage_taken = {}, 0

    def footage_for(self, look):
        self.footage_taken += 1
        return b"", 0.0

    def settle(self, look, verdict):
        self.verdicts[look] = verdict


@pytest.fixture
async def pool():
    pool = Pool()
    yield pool
    pool.close()


async def settled(pool, budget, count):
    channel, looks = Asker(), lookout.Lookout(pool, budget)
    for look in range(count):
        looks.ask(channel, look)
    at_once = len(channel.verdicts)
    await asyncio.to_thread(wait_for, lambda: len(channel.verdicts) == count)
    assert channel.verdicts == dict.fromkeys(range(count))
    return at_once, channel.footage_taken


async def test_with_no_cpu_to_spare_nothing_is_decoded_and_the_queue_is_bounded(pool):
    budget = Budget(1)
    assert budget.ask("plain", 0)
    budget.spend("plain", cpu_s=9.5, stream_s=10)
    budget.enforce(10)
    assert await settled(pool, budget, lookout.MAX_WAITING + 3) == (3, 0)


async def test_one_that_has_waited_too_long_is_left_out(pool, monkeypatch):
    monkeypatch.setattr(lookout, "MAX_WAIT_S", -1)
    assert await settled(pool, Budget(1), 2) == (0, 0)


async def test_one_that_fails_holds_up_no_other(pool):
    assert await settled(pool, Budget(1), 2) == (0, 2)
