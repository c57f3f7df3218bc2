"""Where a channel's S-frames come from: its metadata or, while there is none, local analysis."""

from collections.abc import Iterable
from enum import Enum, auto
from math import inf

import numpy as np

from stbfilter.engine.coded import CodedRun, Described
from stbfilter.engine.programme import Programme
from stbfilter.engine.reception import Delivery, Reception
from stbfilter.engine.scout import Scout
from stbfilter.engine.skim import Skim
from stbfilter.metadata.sframe import SFRAME

METADATA_WAIT_S = 4.0
"""Of video without S-frames, after which a programme counts as plain."""
_ANSWER_S = 10.0  # the longest that the analyser's last S-frames are waited for
_EDGE_S = 2.0  # of video beside an outage, whose metadata the outage took
_NEIGHBOUR_S = 0.3  # from one S-frame to the next
_SAME_S = 1e-3
NO_FRAMES = np.zeros(0, SFRAME)


class Mode(Enum):
    """Which S-frames are matched."""

    METADATA = auto()
    LOCAL = auto()
    HANDOVER = auto()
    """Metadata is back, and waits for the analyser to finish with what came before it."""


class FrameSupply:
    """Gives each moment's S-frame once and in order, whichever source has it."""

    def __init__(self, reception: Reception, programme: Programme) -> None:
        self.mode = Mode.METADATA
        self.is_allowed = True
        """Whether anything is handed out for analysis."""
        self.given_s = -inf
        """The time of the last S-frame."""
        self.metadata_arrival_s = -inf
        self._reception, self._programme = reception, programme
        self._local = Skim(programme)
        self._analysed: list[Described] = []
        self._metadata = NO_FRAMES  # what waits its turn
        self._fresh: list[np.ndarray] = []
        self._played_at_metadata_s = 0.0
        self._skipped_s = self._handed_out_to_s = -inf
        self._handed_out_s = -inf  # by the clock
        self._tried_s = -inf  # the end of the last gap in the metadata that went to analysis

    @property
    def is_plain(self) -> bool:
        return self.mode is Mode.LOCAL

    @property
    def is_lagging(self) -> bool:
        """Whether S-frames may yet come of what has been handed out."""
        is_recent = self._reception.now_s - self._handed_out_s <= _ANSWER_S
        return self.is_allowed and is_recent and self.given_s < self._handed_out_to_s - _EDGE_S

    def allow(self, is_allowed: bool) -> None:
        if self.is_allowed and not is_allowed:
            self._local.abandon()
        self.is_allowed = is_allowed

    def restart(self) -> None:
        self._local.abandon()

    def feed(self, analysed: Iterable[Described]) -> None:
        self._analysed += analysed

    def take(self) -> np.ndarray:
        """The S-frames that have come, as far as nothing before them is still to come."""
        self._gather()
        for mode, is_ended, following in _TRANSITIONS:
            if self.mode is mode:
                if mode is Mode.METADATA:
                    self._give_metadata(self._unbroken())
                if is_ended(self):
                    self.mode = following
        return self._take_fresh()

    def take_all(self) -> np.ndarray:
        """The same, when nothing more will come."""
        self._gather()
        self._give_metadata(len(self._metadata))
        return self._take_fresh()

    def hand_out(
        self, is_flowing: bool, descriptors: frozenset[str], scout: Scout | None
    ) -> list[CodedRun]:
        """What to analyse. When the stream stalls, the decoder must give up its last pictures."""
        local, latest_s = self._local, self._programme.timeline.latest_s
        if not self.is_allowed:
            self._skipped_s = latest_s
        is_wanted = self.is_plain and self.is_allowed and is_flowing
        if not (is_wanted or local.is_running):
            return []
        self._handed_out_s, self._handed_out_to_s = self._reception.now_s, latest_s
        local.forget_before(self.given_s - METADATA_WAIT_S)
        last = self._reception.is_over or not is_wanted
        return local.read(self._reached_s(), last, descriptors, scout)

    def _has_metadata(self) -> bool:
        return len(self._metadata) > 0

    def _is_handed_over(self) -> bool:
        reception = self._reception
        return not self._local.is_running and (
            self.given_s >= self._metadata["time_s"].item(0) - _NEIGHBOUR_S
            or reception.now_s - self._handed_out_s > _ANSWER_S
            or reception.delivery is Delivery.FILE
            or not self.is_allowed
        )

    def _lacks_metadata(self) -> bool:
        programme = self._programme
        has_had_none = self.metadata_arrival_s == -inf
        return programme.timeline.started and (
            self._has_metadata()  # beyond a gap
            or not programme.items.are_possible
            or programme.timeline.played_s - self._played_at_metadata_s > METADATA_WAIT_S
            or (self._reception.is_over and has_had_none)
        )

    def _gather(self) -> None:
        if self._analysed:
            frames, self._analysed = self._local.frames(self._analysed), []
            self._give(np.concatenate(frames, dtype=SFRAME) if frames else NO_FRAMES)
        if (new := self._programme.items.take_frames()) is not None:
            waiting = self._metadata
            self._metadata = np.concatenate((waiting, new), dtype=SFRAME) if len(waiting) else new
            self._played_at_metadata_s = self._programme.items.played_s
            self.metadata_arrival_s = self._reception.now_s

    def _reached_s(self) -> float:
        return max(self.given_s, self._skipped_s)

    def _unbroken(self) -> int:
        """How many S-frames of the metadata come before a gap that analysis could fill."""
        reached_s = max(self._reached_s(), 0.0)
        for index, time_s in enumerate(self._metadata["time_s"].tolist()):
            if time_s - reached_s > METADATA_WAIT_S and self._may_fill(reached_s, time_s):
                self._tried_s = time_s
                return index
            reached_s = max(reached_s, time_s)
        return len(self._metadata)

    def _may_fill(self, start_s: float, end_s: float) -> bool:
        times_s = (picture.time_s for picture in self._programme.pictures)
        is_untried = self.is_allowed and end_s > self._tried_s
        return is_untried and any(start_s + _EDGE_S < t < end_s - _EDGE_S for t in times_s)

    def _give_metadata(self, count: int) -> None:
        self._give(self._metadata[:count])
        self._metadata = self._metadata[count:]

    def _give(self, frames: np.ndarray) -> None:
        onward = []
        for index, time_s in enumerate(frames["time_s"].tolist()):
            if time_s > self.given_s + _SAME_S:
                self.given_s = time_s
                onward.append(index)
        if onward:
            self._fresh.append(frames if len(onward) == len(frames) else frames[onward])

    def _take_fresh(self) -> np.ndarray:
        fresh, self._fresh = self._fresh, []
        if len(fresh) > 1:
            return np.concatenate(fresh, dtype=SFRAME)
        return fresh[0] if fresh else NO_FRAMES


_TRANSITIONS = (
    (Mode.LOCAL, FrameSupply._has_metadata, Mode.HANDOVER),
    (Mode.HANDOVER, FrameSupply._is_handed_over, Mode.METADATA),
    (Mode.METADATA, FrameSupply._lacks_metadata, Mode.LOCAL),
)
"""Each mode, what ends it, and the next. A round goes down the table once."""
