"""What a decoding worker does. It keeps an analyser for each channel that has a seat on it."""

import time
from collections import defaultdict
from typing import NamedTuple

from stbfilter.engine.coded import CodedRun, Described
from stbfilter.media.analyser import ChannelAnalyser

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
    return Analysed(frames, analyser.errors - errors, time.process_time() - started_s)


def vacate(seat: int) -> None:
    _analysers.pop(seat, None)
