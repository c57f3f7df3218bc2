import asyncio

from stbfilter.daemon.backlog import LONGEST_ROUND_S, Backlog
from stbfilter.daemon.turns import Turns
from stbfilter.engine.coded import CodedRun, Purpose
from stbfilter.ts.pes import Pes


def run(pictures, purpose=Purpose.DECODE):
    return CodedRun("h264", [Pes(b"x", n, n, 0xE0, n) for n in range(pictures)], purpose=purpose)


def drained(backlog):
    return [backlog.take() for _ in iter(backlog.__bool__, False)]


def test_jobs_are_short_and_share_the_time_of_their_round():
    backlog = Backlog()
    backlog.add([run(10)], 7, 0)
    backlog.add([run(100)], 11, 1)
    assert (backlog.lag_s, backlog.size_bytes) == (1, 110)
    jobs = drained(backlog)
    assert [(len(job.run.video), job.stream_s) for job in jobs] == [(10, 0), *[(25, 1)] * 4]
    assert (backlog.lag_s, backlog.size_bytes) == (0, 0)


def test_video_that_still_waits_when_its_airing_is_over_is_not_decoded():
    backlog = Backlog()
    backlog.add([run(25), run(5, Purpose.SCOUT)], 1, 1)
    backlog.add([run(0, Purpose.END_DECODING), run(5, Purpose.SCOUT)], 2, 2)
    backlog.add([run(20)], 3, 3)
    assert backlog.size_bytes == 30
    jobs = drained(backlog)
    assert [job.run.purpose.name for job in jobs] == ["SCOUT", "END_DECODING", "SCOUT", "DECODE"]
    assert all(job.is_skimmed for job in jobs)


def test_a_pause_of_the_whole_receiver_is_no_lag():
    backlog = Backlog()
    backlog.add([run(1)], 1, 1)
    backlog.add([], 1, 60)
    assert backlog.lag_s == LONGEST_ROUND_S


async def test_a_channel_that_is_far_behind_is_served_again_before_prompt_ones_are_at_all():
    turns, order = Turns(), []

    async def channel(name, waited_s, jobs):
        for _ in range(jobs):
            async with turns.turn(waited_s):
                order.append(name)
                await asyncio.sleep(0.001)

    prompt = [asyncio.create_task(channel("prompt", 0, 1)) for _ in range(30)]
    late = asyncio.create_task(channel("late", 8, 4))
    await asyncio.sleep(0)
    prompt.pop(0).cancel()  # in its turn
    prompt.pop().cancel()  # before it
    await asyncio.gather(late, *prompt)
    assert (order[:16].count("late"), len(order), turns.is_busy) == (4, 33, False)
