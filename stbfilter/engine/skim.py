"""Skimming: key frames and sound scout, and the video is decoded only round what they find.

Scouted S-frames are held back for a while. If nothing is found they are given as they are, most
of them without a picture. Otherwise full analysis starts from the ring, and its S-frames take
their place until the hints have stopped for long enough to end any alignment.
"""

from collections import deque
from collections.abc import Iterable
from math import inf

import numpy as np

from stbfilter.alignment.track import MAX_MISSES
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.coded import CodedRun, Described, Purpose
from stbfilter.engine.keys import KeyAnalysis
from stbfilter.engine.local import LocalAnalysis
from stbfilter.engine.programme import Programme
from stbfilter.engine.scout import Scout
from stbfilter.metadata.sframe import PRESENT, SFRAME, SKIMMED

HOLD_S = 4.5
"""How far back full analysis can start: two scouted pictures, since one of them may mislead."""
TAIL_S = (MAX_MISSES + 1) / S_FRAMES_PER_S
_LINGER_S = 2.0  # beyond the scout's reach, so that long groups are decoded without a break
_CELL_S = 0.999 / S_FRAMES_PER_S
_SPARSE_S = 0.35  # between stamped pictures: there may be others, which only a decoder finds
_SAME_S = 0.01
_SCOUTING_S = 1.7  # handed out at a time, since a run costs much the same however short it is
_MAX_HELD = 60 * S_FRAMES_PER_S


class Skim:
    """Local analysis that skims while it is given a scout, and otherwise decodes everything."""

    def __init__(self, programme: Programme) -> None:
        self._scout: Scout | None = None  # None while nothing is skimmed
        self._programme = programme
        self._full, self._keys = LocalAnalysis(programme), KeyAnalysis(programme)
        self._held: deque[tuple[float, np.ndarray]] = deque(maxlen=_MAX_HELD)
        self._is_decoding = False  # whether the S-frames of full analysis are the ones to give
        self._from_s = self._until_s = -inf  # of those
        self._read_s = -inf  # how far scouting has been handed out
        # The last scouted S-frame, the last with a picture, and the last whose picture is not flat.
        self._scouted_s = self._keyed_s = self._shown_s = -inf

    @property
    def is_running(self) -> bool:
        return self._full.is_running or self._keys.is_running

    def abandon(self) -> None:
        """The analyser has lost what it was given."""
        self._full.abandon()
        self._keys.abandon()
        self._held.clear()
        self._from_s = -inf
        self._scout, self._is_decoding = None, False

    def read(
        self, reached_s: float, last: bool, descriptors: frozenset[str], scout: Scout | None
    ) -> list[CodedRun]:
        """What to analyse of all that follows `reached_s`. The last of a stream is not skimmed."""
        full, keys, runs = self._full, self._keys, []
        scout = None if last else scout
        latest_s = self._programme.timeline.latest_s
        if scout and not self.is_running and self._awaits_key(reached_s, latest_s - scout.reach_s):
            return []
        if scout and not keys.is_running:
            keys.start(reached_s)
            self._is_decoding |= full.is_running
            self._scouted_s = self._keyed_s = self._shown_s = self._read_s = -inf
        elif not scout and self._scout:
            if not self._is_decoding:
                self._decode_from(self._shown_s)
            keys.abandon()
            runs.append(CodedRun(last=True, purpose=Purpose.END_SCOUTING))
        self._scout = scout
        if scout and not self._is_decoding:
            if full.is_running:
                full.abandon()
                runs.append(CodedRun(last=True, purpose=Purpose.END_DECODING))
        else:
            if not full.is_running:
                full.start(max(reached_s, self._from_s))
            runs += full.read(last, descriptors)
        if scout and (full.is_running or latest_s - self._read_s >= _SCOUTING_S):
            keys.reach_s, self._read_s = scout.reach_s, latest_s
            runs += keys.read(False, descriptors)
        return runs

    def frames(self, analysed: Iterable[Described]) -> list[np.ndarray]:
        """The S-frames that can now be given. Some may repeat moments that have been."""
        lanes: tuple[list[Described], list[Described]] = [], []
        for each in analysed:
            lanes[bool(each.present & SKIMMED)].append(each)
        decoded, scout = self._full.frames(lanes[0]), self._scout
        given = self._release(self._from_s) if self._is_decoding else []
        if not scout:
            self._held.clear()
            self._is_decoding = False
            return given + [each for each in decoded if each["time_s"].item() >= self._from_s]
        if decoded:
            given.append(self._follow(_joined(decoded), scout))
        if scouted := self._keys.frames(lanes[1]):
            self._weigh(scouted, scout)
        hold_s = max(HOLD_S, scout.reach_s + _CELL_S)
        return given + self._release(
            self._from_s if self._is_decoding else self._scouted_s - hold_s
        )

    def forget_before(self, time_s: float) -> None:
        self._full.forget_before(time_s)
        self._keys.forget_before(time_s)

    def _awaits_key(self, from_s: float, patient_from_s: float) -> bool:
        """To begin without a key frame would mean decoding in full, though one may be near."""
        entry = self._programme.entry_before(from_s)
        return bool(entry and not entry.random_access and entry.time_s > patient_from_s)

    def _follow(self, frames: np.ndarray, scout: Scout) -> np.ndarray:
        """Go on with full analysis for as long as its own S-frames hold hints.

        Those that were on their way when it was ended are used too, so that none leaves a hole.
        """
        frames = frames[frames["time_s"] >= self._from_s]
        if len(frames):
            frames["present"] |= SKIMMED
            times_s = frames["time_s"]
            hinted_s = times_s[scout.beginnings_s(frames, is_generous=True) < inf].max(initial=-inf)
            self._until_s = max(self._until_s, float(hinted_s) + TAIL_S)
            self._from_s = times_s.item(-1) + _SAME_S
            self._is_decoding = times_s.item(-1) < self._until_s
            self._release(self._from_s)  # those that have been replaced
        return frames

    def _weigh(self, scouted: list[np.ndarray], scout: Scout) -> None:
        """Hold scouted S-frames, and ask for full analysis where they hint or cannot tell."""
        frames = _joined(scouted)
        fields = frames["time_s"], frames["present"], frames["description"]["flat"]
        columns = (field.tolist() for field in (*fields, scout.beginnings_s(frames)))
        for frame, time_s, present, is_flat, began_s in zip(scouted, *columns, strict=True):
            is_keyed = present & PRESENT["layout"]
            is_shown = is_keyed and not is_flat
            if self._scouted_s == -inf:
                is_needed, is_long_group = not is_shown, False
            else:
                reached_s = time_s - scout.reach_s - _CELL_S
                is_needed = self._shown_s < reached_s or time_s - self._scouted_s > _SPARSE_S
                is_long_group = self._keyed_s < reached_s
            until_s = time_s + (scout.reach_s + _LINGER_S if is_long_group else TAIL_S)
            if (is_needed or began_s < inf) and until_s > self._from_s:
                self._until_s = max(self._until_s, until_s)
                if not self._is_decoding:
                    self._decode_from(min(self._shown_s, max(began_s, time_s - HOLD_S)))
            if time_s >= self._from_s:
                self._held.append((time_s, frame))
            self._scouted_s = time_s
            self._keyed_s = time_s if is_keyed else self._keyed_s
            self._shown_s = time_s if is_shown else self._shown_s

    def _decode_from(self, time_s: float) -> None:
        """Decoding has to begin at a key frame, so all that follows that one is used."""
        self._is_decoding = True
        time_s = max(time_s, self._held[0][0] - _CELL_S) if self._held else -inf
        if time_s > -inf and (entry := self._programme.entry_before(time_s + _CELL_S)):
            self._from_s = max(self._from_s, min(entry.time_s, time_s) + _CELL_S)

    def _release(self, before_s: float) -> list[np.ndarray]:
        released = []
        while self._held and self._held[0][0] < before_s:
            released.append(self._held.popleft()[1])
        return released


def _joined(frames: list[np.ndarray]) -> np.ndarray:
    """As bytes, since numpy copies records field by field."""
    return np.frombuffer(bytearray(b"".join(each.tobytes() for each in frames)), SFRAME)
