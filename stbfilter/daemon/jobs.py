"""What a decoding worker does. It keeps an analyser for each channel that has a seat on it."""

import os
import time
from collections import defaultdict
from typing import NamedTuple

from stbfilter.engine.coded import CodedRun, Described, Purpose
from stbfilter.media.analyser import ChannelAnalyser
from stbfilter.service.memory import return_free_memory

_MOST_NICENESS = 19
_analysers: defaultdict[int, ChannelAnalyser] = defaultdict(ChannelAnalyser)


class Analysed(NamedTuple):
    """What one run gave, and what it cost."""

    frames: list[Described]
    errors: int
    cpu_s: float


def analyse(seat: int, run: CodedRun) -> Analysed:
    analyser = _analysers[seat]
    started_s, errors = time.process_time(), analyser.errors
    frames = analyser.analyse(run)
    if run.purpose is Purpose.END_DECODING:
        return_free_memory()
    return Analysed(frames, analyser.errors - errors, time.process_time() - started_s)


def vacate(seat: int) -> None:
    _analysers.pop(seat, None)
    return_free_memory()


def give_way() -> None:
    os.nice(_MOST_NICENESS)
