"""Airings and watched time under a seeded mixture of all the troubles of delivery."""

import random
from itertools import pairwise

import numpy as np
import pytest

from stbfilter.engine.cuts import CutPolicy, Padding
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipExample, ClipFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.reception import Delivery
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP
from stbfilter.ts.packet import as_packets
from tests.support.broadcast import FPS, Broadcast, Receiver, description, filters_for, scene_at

RECORD = CutPolicy(default=Padding(3, 20))
AIRING_S, SHOT_S = 4, 0.4


def shown(number, picture):
    """The scene in a picture of an airing. An odd airing is one still, and an even one a clip."""
    return number if number % 2 else 20 * number + int(picture / FPS / SHOT_S + 1e-6)


def filter_for(number, sensitivity):
    if number % 2:
        return filters_for(number).pictures.definitions[0]
    frames = range(AIRING_S * CLIP_FRAMES_PER_S)
    scenes = [shown(number, frame * FPS // CLIP_FRAMES_PER_S) for frame in frames]
    views = np.array([[description(scene)["layout"]] for scene in scenes])
    example = ClipExample(str(number), "layout", views, np.zeros(len(views), bool))
    return ClipFilter(str(number), example, sensitivity)


class Trial:
    """A broadcast with airing number n at n * 25 s, and random trouble on its way."""

    SCENES, LENGTH_S = range(1, 7), 200

    def __init__(self, seed, annotated):
        self.random = random.Random(seed)
        self.is_connection = seed % 3 > 0
        delivery = Delivery.CONNECTION if self.is_connection else Delivery.DATAGRAMS
        self.receiver = Receiver(delivery=delivery, policy=RECORD)
        self._filters = FilterSet()
        self._reload()
        self.arrived = np.zeros(self.LENGTH_S * FPS, bool)
        self.spans, self.starts = [], {}
        self._broadcast = Broadcast(
            pts=PTS_WRAP - self.random.randrange(200) * PTS_HZ, annotated=annotated
        )
        self._pictures, self._at = [], 0
        self._observe()

    def run(self):
        troubles = [self._outage, self._edit, self._wall_step, self._splice, self._twice]
        if self.is_connection:
            troubles[-1:] = [self._burst, self._burst, self._replay]
            self.receiver.now_s = backlog_s = self.random.choice([0, 0, 12, 40])
            self._rush(backlog_s * FPS)
        while self._at < len(self.arrived) - 55 * FPS:
            self._smooth(self.random.randrange(7 * FPS, 20 * FPS))
            self.random.choice(troubles)()
        self._smooth(len(self.arrived) - self._at)
        self.receiver.stop()
        return self

    def _observe(self):
        """Note times as they are given, less the wall clock's steps."""
        receiver, take = self.receiver, self.receiver.take

        def observe(channel, update):
            take(channel, update)
            zero = receiver.wall_offset_s
            self.spans += [[channel.utc(t) - zero for t in each[:2]] for each in update.watched]
            self.starts |= {each.airing.key: each.start_utc - zero for each in update.airings}

        receiver.take = observe

    def _next(self, count, arrives=True):
        for index in range(self._at, self._at + count):
            scene, within = divmod(index, 25 * FPS)
            is_airing = within < AIRING_S * FPS and scene in self.SCENES
            self._pictures += self._broadcast.pictures(
                (shown(scene, within) if is_airing else 0, 1 / FPS)
            )
        self.arrived[self._at : self._at + count] = arrives
        self._at += count
        return self._pictures[len(self._pictures) - count :]

    def _smooth(self, count):
        """With a reload at any moment, which is often inside an airing."""
        first = self.random.randrange(count + 1)
        self.receiver.play(self._next(first))
        self._reload()
        self.receiver.play(self._next(count - first))

    def _rush(self, count, replayed=0):
        """What has aired meanwhile comes at once, in parts."""
        old = self._pictures[max(len(self._pictures) - replayed, 0) :]
        data = b"".join(old + self._next(count))
        cuts = sorted(self.random.randrange(len(data) + 1) for _ in range(2))
        parts = [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
        self.receiver.play([parts[0], parts[1], parts[2] + b"".join(self._next(3))])

    def _burst(self):
        seconds = self.random.randrange(2, 19)
        self.receiver.wait(seconds)
        self._rush(seconds * FPS)

    def _replay(self):
        seconds = self.random.randrange(10)
        self.receiver.multiplex.interrupt(self.receiver.now_s)
        self.receiver.wait(seconds)
        self._rush(seconds * FPS, replayed=self.random.randrange(1, 30 * FPS))

    def _outage(self):
        count = self.random.randrange(2 * FPS, 30 * FPS)
        self.receiver.multiplex.interrupt(self.receiver.now_s)
        self._next(count, arrives=False)
        if self.random.random() < 0.3:
            self._splice()
        self.receiver.wait(count / FPS)

    def _twice(self):
        for data in self._next(self.random.randrange(20)):
            slots = as_packets(data).repeat(2, 0)
            lengths = np.full(len(slots), 188, np.int32)
            self.receiver.multiplex.feed_datagrams(slots, lengths, self.receiver.now_s)
            self.receiver.collect()
            self.receiver.now_s += 1 / FPS

    def _reload(self):
        """Every filter is made anew, some come and go, and the clips change their sensitivity."""
        numbers = [*self.SCENES, *self.random.sample(range(7, 12), 2)]
        self.random.shuffle(numbers)
        sensitivity = self.random.choice(["strict", "normal", "loose"])
        self._filters = self._filters.updated(filter_for(n, sensitivity) for n in numbers)
        self.receiver.channel.use(self._filters)

    def _edit(self):
        self.receiver.channel.record_by(CutPolicy(default=Padding(self.random.randrange(4), 9)))

    def _wall_step(self):
        self.receiver.wall_offset_s += self.random.choice([-3600, -5, 5, 3600])

    def _splice(self):
        step = self.random.choice([-7000, -40, 400, 7000]) * PTS_HZ
        self._broadcast.pts = (self._broadcast.pts + step) % PTS_WRAP


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("seed", [*range(15), 217, 251])
def test_random_delivery(seed, annotated):
    trial = Trial(seed, annotated).run()
    receiver, arrived = trial.receiver, trial.arrived

    def around(start_s, end_s):
        return arrived[max(round(start_s * FPS), 0) : round(end_s * FPS)]

    for scene in trial.SCENES:
        found = [each for each in receiver.reports if each.airing.filter == str(scene)]
        if around(25 * scene - 1, 25 * scene + 5).all():
            (placed,) = found
            assert trial.starts[placed.airing.key] == pytest.approx(25 * scene, abs=0.6)
            assert placed.end_utc - placed.start_utc == pytest.approx(
                AIRING_S, abs=0.01 if scene % 2 else 0.21
            )
            assert placed.airing.whole is not False
            assert scene_at(receiver, placed) == shown(scene, 0)
        elif not around(25 * scene, 25 * scene + 4.4).any():
            assert found == []
    for time_s in np.arange(1, trial.LENGTH_S - 1, 0.5):
        if not around(time_s - 0.6, time_s + 0.6).any():
            assert not any(start_s <= time_s <= end_s for start_s, end_s in trial.spans)
        elif around(time_s - 1, time_s + 1.2).all():
            assert any(start_s - 0.6 <= time_s <= end_s + 0.6 for start_s, end_s in trial.spans)
