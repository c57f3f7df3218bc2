"""Telling from its S-frames that a channel is black, frozen or silent. Time is an argument."""

import math

import numpy as np

from stbfilter.config.channels import AlarmTimes
from stbfilter.descriptors.catalog import NO_SOUND
from stbfilter.metadata.sframe import PRESENT

RECOVERY_S = 10
"""How much good picture or sound ends a fault, unless its own time is shorter."""
UNSEEN_S = 60
"""A fault outlasts an outage of this length."""
_SAMPLE_S = 0.9  # one S-frame in five is enough
_LONGEST_STEP_S = 5  # above a skimmed channel's; a longer one is a gap, which counts for nothing
# Layout distances. Coding moves a frozen picture by up to 20, and an empty room moves by 15 to 50.
_STILL_WITH_SOUND, _STILL_WITHOUT = 24, 60
_LAYOUT, _SOUND = PRESENT["layout"], PRESENT["sound"]


class _Symptom:
    """One kind of fault. It takes an unbroken run to begin, and more than a flash to end."""

    def __init__(self) -> None:
        self.is_fault = False
        self.run_s = 0.0
        self.seen_s = -math.inf
        self._good_s = self._since_run_s = 0.0

    def note(self, is_bad: bool, step_s: float, limit_s: float, now_s: float) -> None:
        self.run_s, self.seen_s = self.run_s + step_s if is_bad else 0.0, now_s
        if 0 < limit_s <= self.run_s:
            self.is_fault, self._good_s, self._since_run_s = True, 0.0, 0.0
        elif self.is_fault:
            self._good_s += 0.0 if is_bad else step_s
            self._since_run_s += step_s
            # A slide show is hardly ever "good", but it never again stands for the whole limit.
            has_recovered = self._good_s >= min(RECOVERY_S, limit_s)
            self.is_fault = not has_recovered and self._since_run_s < 2 * limit_s


class FaultJudge:
    """Follows one channel's picture and sound. What an S-frame lacks is no evidence."""

    def __init__(self) -> None:
        self._symptoms = {"black": _Symptom(), "frozen": _Symptom(), "silent": _Symptom()}
        self._picture_s = self._sound_s = -math.inf  # of the last samples, on the timeline
        self._still = np.zeros(1, np.int16)  # the layout from which the picture has not moved
        self._expects_sound = False

    @property
    def faults(self) -> list[str]:
        return [name for name, symptom in self._symptoms.items() if symptom.is_fault]

    def forget_sound(self) -> None:
        """S-frames now come from elsewhere, so sound that they lack has not been lost."""
        self._expects_sound = False

    def feed(self, frames: np.ndarray, times: AlarmTimes, now_s: float) -> None:
        """Call it every round, with or without SFRAMEs. `now_s` is a steady clock."""
        for name, symptom in self._symptoms.items():
            if now_s - symptom.seen_s > UNSEEN_S and (symptom.is_fault or symptom.run_s):
                self._symptoms[name] = _Symptom()
        marks = zip(frames["time_s"].tolist(), frames["present"].tolist(), strict=True)
        for index, (time_s, present) in enumerate(marks):
            has_sound = bool(present & _SOUND)
            self._expects_sound |= has_sound
            if self._expects_sound and abs(time_s - self._sound_s) > _SAMPLE_S:
                words = frames["description"]["sound"][index].tolist()
                is_silent = not has_sound or words.count(NO_SOUND) == len(words)
                step_s, self._sound_s = _step_s(self._sound_s, time_s), time_s
                self._symptoms["silent"].note(is_silent, step_s, times.silent_s, now_s)
            if present & _LAYOUT and abs(time_s - self._picture_s) > _SAMPLE_S:
                step_s, self._picture_s = _step_s(self._picture_s, time_s), time_s
                self._look(frames["description"][index], step_s, times, now_s)

    def _look(self, description: np.void, step_s: float, times: AlarmTimes, now_s: float) -> None:
        layout, is_flat = description["layout"].astype(np.int16), bool(description["flat"])
        is_heard = self._expects_sound and self._symptoms["silent"].run_s < RECOVERY_S
        reach = _STILL_WITH_SOUND if is_heard else _STILL_WITHOUT
        is_still = not is_flat and int(np.abs(layout - self._still).sum()) <= reach
        if not is_still:
            self._still = layout
        self._symptoms["black"].note(is_flat, step_s, times.black_s, now_s)
        self._symptoms["frozen"].note(is_still, step_s, times.frozen_s, now_s)


def _step_s(before_s: float, time_s: float) -> float:
    return time_s - before_s if 0 < time_s - before_s <= _LONGEST_STEP_S else 0.0
