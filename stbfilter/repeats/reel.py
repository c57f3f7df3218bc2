"""A stretch of air on an even grid, so that a place in it is a whole number: a tick."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stbfilter.descriptors.catalog import (
    DESCRIPTION,
    S_FRAMES_PER_S,
    WORDS_PER_S,
    WORDS_PER_S_FRAME,
)
from stbfilter.metadata.sframe import PRESENT, SFRAME, lacks_evidence

MOMENT = np.dtype(
    [
        ("layout", DESCRIPTION["layout"]),
        ("sound", DESCRIPTION["sound"]),
        ("has_picture", np.bool_),
        ("has_detail", np.bool_),  # a picture that is not black, a plain slate or colour bars
    ],
    align=True,
)
"""What is kept of an S-frame. Where none came, it is all zeros."""

_REACH = 0.75  # of a period: how far an S-frame or a word may lie from the tick that takes it
_WOUND_BATCHES = 100
_PHASE_S = 0.0031  # keeps the grid from falling midway between the frames of common rates


def ticks(seconds: float) -> int:
    return round(seconds * S_FRAMES_PER_S)


class Spell(NamedTuple):
    """The ticks of a channel from `first` up to, but not including, `end`."""

    channel: str
    first: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.first

    @property
    def seconds(self) -> tuple[float, float]:
        return self.first / S_FRAMES_PER_S, self.end / S_FRAMES_PER_S

    def widened(self, by: int) -> Spell:
        return Spell(self.channel, self.first - by, self.end + by)

    def overlap(self, other: Spell) -> int:
        shared = min(self.end, other.end) - max(self.first, other.first)
        return max(shared, 0) if self.channel == other.channel else 0


class Reel(NamedTuple):
    """A MOMENT for each tick from `first` on."""

    first: int
    moments: np.ndarray

    @property
    def end(self) -> int:
        return self.first + len(self.moments)

    def part(self, first: int, end: int) -> Reel:
        """As much of those ticks as this reel has."""
        first = max(first, self.first)
        return Reel(first, self.moments[first - self.first : max(end, first) - self.first])


Aired = Callable[[Spell], Reel]
"""Gives what aired in a spell, or in the part of it that is known."""


def reel_of(frames: np.ndarray, first: int, end: int) -> Reel:
    """The ticks from `first` to `end`, from SFRAMEs in order of time."""
    moments = np.zeros(end - first, MOMENT)
    if len(frames):
        times_s, description = frames["time_s"], frames["description"]
        grid_s = np.arange(first, end) / S_FRAMES_PER_S + _PHASE_S
        rows, is_near = _nearest(times_s, grid_s, S_FRAMES_PER_S)
        moments["layout"] = description["layout"][rows]
        moments["has_picture"] = is_near & (frames["present"] & PRESENT["layout"] != 0)[rows]
        moments["has_detail"] = is_near & ~lacks_evidence(frames, "layout")[rows]
        within_s = np.arange(WORDS_PER_S_FRAME) / WORDS_PER_S
        spoken_s = np.maximum.accumulate((times_s[:, None] + within_s).ravel())
        rows, is_near = _nearest(spoken_s, grid_s[:, None] + within_s, WORDS_PER_S)
        moments["sound"] = description["sound"].ravel()[rows] * is_near
    return Reel(first, moments)


def _nearest(times_s: np.ndarray, grid_s: np.ndarray, rate_hz: int) -> tuple[np.ndarray, ...]:
    """For each time of the grid, the nearest of `times_s`, and whether that is near enough."""
    rows = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, grid_s)
    return rows, np.abs(times_s[rows] - grid_s) * rate_hz <= _REACH


class ReelWinder:
    """Makes one reel of S-frames that come in batches, without keeping them all."""

    def __init__(self) -> None:
        self._wound = [np.zeros(0, MOMENT)]
        self._waiting = [np.zeros(0, SFRAME)]
        self._end = 0

    def feed(self, frames: np.ndarray) -> None:
        self._waiting.append(frames)
        if len(self._waiting) > _WOUND_BATCHES:
            self._wind()

    def reel(self) -> Reel:
        """From time 0."""
        self._wind()
        return Reel(0, np.concatenate(self._wound, dtype=MOMENT))

    def _wind(self) -> None:
        frames = np.concatenate(self._waiting, dtype=SFRAME)
        end = max(ticks(frames["time_s"].max(initial=0)) + 1, self._end)
        self._wound.append(reel_of(frames, self._end, end).moments)
        self._waiting, self._end = [frames[-1:].copy()], end
