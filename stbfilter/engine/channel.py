"""One watched programme: its state, its events and its recordings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf

import numpy as np

from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import Cut, CutPolicy, Cutter, Piece, Take
from stbfilter.engine.excerpt import Excerpt
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.local import LocalAnalysis, VideoRun
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.programme import Programme
from stbfilter.engine.ring import Ring
from stbfilter.metadata.sframe import SFRAME
from stbfilter.ts.psi import Stream

METADATA_WAIT_S = 4.0
"""Of video without S-frames, after which a programme counts as plain."""
STALL_S = 5.0
"""Without S-frames, after which open events are ended."""
CONFIRMATION_S = 11.0
"""An event may have started this long before it is first reported."""
_MAX_LAG_S = 15.0  # of S-frames behind their pictures, that the ring allows for
_EDGE_S = 2.0  # of video beside an outage, whose metadata the outage took


class State(StrEnum):
    STARTING = "starting"
    NO_SIGNAL = "no signal"
    NOT_TS = "not a transport stream"
    NO_PROGRAM = "no programme"
    NO_VIDEO = "no video"
    SCRAMBLED = "scrambled"
    PLAIN = "plain"
    ANNOTATED = "annotated"


@dataclass(frozen=True, slots=True)
class PlacedAiring:
    """An airing, and what is known around it. UTC times are seconds since the epoch."""

    airing: Airing
    start_utc: float
    end_utc: float
    title: str | None
    """Of the EIT's present event, when the airing was first reported."""
    cut: Cut | None
    """The recording that holds its start, `airing.start_s - cut.start_s` seconds in."""


@dataclass(slots=True)
class Update:
    """What one round of `Multiplex.collect` has brought a channel."""

    frames: np.ndarray = field(default_factory=lambda: np.zeros(0, SFRAME))
    """The S-frames that were matched, in order of time."""
    pieces: list[Piece] = field(default_factory=list)
    airings: list[PlacedAiring] = field(default_factory=list)
    video: list[VideoRun] = field(default_factory=list)


class Channel:
    """Made by `Multiplex.follow`. `policy`, `analyse` and `look_back_s` may change at any time."""

    def __init__(self, ring: Ring, matcher: Matcher | None, program: int | None) -> None:
        self.matcher = matcher
        self.program = program
        """As asked for; None stands for the first with clear video."""
        self.policy = CutPolicy()
        self.analyse = True
        """Whether to hand out the video while there is no metadata."""
        self.look_back_s = 2 * METADATA_WAIT_S
        """The least that the ring holds for `recent`. Recording may need more."""
        self.state = State.STARTING
        self.service_name: str | None = None
        self.title: str | None = None
        self.programme = Programme(ring)
        self.matched_s = -inf
        """The time of the last S-frame."""
        self._local = LocalAnalysis(self.programme)
        self._cutter = Cutter(self.programme)
        self._airings: list[Airing] = []
        self._open: dict[int, tuple[float, float, str | None]] = {}  # start, its arrival, title
        self._deferred: np.ndarray | None = None
        self._metadata_s: float | None = None  # how far the video was when S-frames last came
        self._skipped_s = self._collected_s = -inf
        self._now_s = self._wall_offset_s = 0.0
        self._matched_at_s = self.metadata_arrival_s = -inf
        self._is_flushed = True
        self._frames = 0
        self._matched: list[np.ndarray] = []
        self.number: int | None = None
        """Of the programme that was last followed."""

    @property
    def counts(self) -> dict[str, int]:
        programme = self.programme
        return {**programme.counts, "sframes": self._frames, "jumps": programme.timeline.jumps}

    @property
    def is_plain(self) -> bool:
        """Whether metadata is absent, or has been waited for long enough."""
        if not self.programme.may_have_metadata:
            return True
        since_s = self._metadata_s or 0.0
        return self.programme.timeline.latest_s - since_s > METADATA_WAIT_S

    def use(self, filterset: FilterSet) -> None:
        if self.matcher:
            self._airings += self.matcher.use(filterset)

    @property
    def video(self) -> Stream | None:
        return self.programme.pmt.video if self.programme.pmt else None

    @property
    def latest_s(self) -> float:
        """How far the timeline has got."""
        return self.programme.timeline.latest_s

    def allow_analysis(self, is_allowed: bool) -> None:
        """Whether to hand out coded units while there is no metadata. It is, at first."""
        self.analyse = is_allowed

    def feed_analysis(self, analysed: Iterable[tuple[int, np.void]]) -> None:
        """Take the PTS and description of S-frames of the video handed out, however late."""
        if frames := self._local.frames(analysed):
            self._match(np.concatenate(frames, dtype=frames[0].dtype))

    def split(self, cut: Cut) -> None:
        """End a cut at the next random-access picture, and go on in a new one."""
        self._cutter.split(cut)

    def utc(self, time_s: float) -> float:
        """When a recent point of the timeline arrived, by the wall clock as last given."""
        return self.programme.arrivals.of(time_s) + self._wall_offset_s

    def recent(self, seconds: float = 0.0) -> bytes:
        """The last `seconds` or more, as a stream that opens as a recording does; or nothing."""
        programme = self.programme
        entry = programme.entry_before(programme.timeline.latest_s - seconds - 0.5)
        if entry is None:
            return b""
        pictures = programme.pictures[programme.index_at(entry.position) :]
        excerpt = Excerpt(programme.ring, self.service_name)
        return excerpt.write(pictures) + excerpt.finish(pictures[-1].position)

    def collect(self, now_s: float, utc_s: float, is_over: bool = False) -> Update:
        """For `Multiplex.collect`."""
        self._now_s, self._wall_offset_s = now_s, utc_s - now_s
        self.number = self.programme.pmt.program if self.programme.pmt else self.number
        self._match_metadata()
        if not self._is_flushed and now_s - self._matched_at_s > STALL_S:
            self._flush()
        is_plain = self.is_plain or (is_over and self._metadata_s is None)
        update = self._report(self._settled_s())
        if not self.analyse:
            self._skipped_s = self.programme.timeline.latest_s
        # When the video stalls, the decoder must give up its last pictures before events end.
        is_flowing = now_s - self.programme.picture_arrival_s < STALL_S / 2
        is_wanted = is_plain and is_flowing and self.analyse
        if is_wanted or self._local.is_running:
            from_s = max(self.matched_s, self._skipped_s)
            update.video = self._local.read(is_wanted, from_s, is_over)
        self._forget()
        return update

    def close(self) -> Update:
        """For `Multiplex.unfollow`."""
        self.programme.digest()
        self._match_metadata()
        self._match_metadata()  # what the first call deferred
        self._flush()
        for take in self._cutter.takes:
            take.open_events.clear()
        return self._report(inf)

    def _match_metadata(self) -> None:
        if self._deferred is not None:
            self._match(self._deferred)
            self._deferred = None
        frames = self.programme.take_frames()
        if frames is None:
            return
        self._metadata_s = frames["time_s"].item(-1) + self.programme.metadata_lag_s
        self.metadata_arrival_s = self._now_s
        if self._local.is_running:
            self._deferred = frames  # so that the last S-frames of local analysis come first
        elif (gap := self._first_gap(frames["time_s"])) is not None:
            self._match(frames[:gap])
            self._deferred, self._metadata_s = frames[gap:], -inf
        else:
            self._match(frames)

    def _first_gap(self, times_s: np.ndarray) -> int | None:
        """Where a file is read in long strides, metadata can stop and return within one."""
        reached_s = max(self.matched_s, self._skipped_s, 0.0)
        if not self.analyse or times_s.item(-1) - reached_s <= METADATA_WAIT_S:
            return None
        for index, time_s in enumerate(times_s.tolist()):
            if time_s - reached_s > METADATA_WAIT_S and any(
                reached_s + _EDGE_S < picture.time_s < time_s - _EDGE_S
                for picture in self.programme.pictures
            ):
                return index
            reached_s = max(reached_s, time_s)
        return None

    def _match(self, frames: np.ndarray) -> None:
        """Pass on the frames that are later than all before, whatever their source."""
        onward = []
        for index, time_s in enumerate(frames["time_s"].tolist()):
            if time_s > self.matched_s + 1e-3:
                self.matched_s = time_s
                onward.append(index)
        if onward:
            self._frames += len(onward)
            self._matched_at_s, self._is_flushed = self._now_s, False
            self._matched.append(frames if len(onward) == len(frames) else frames[onward])
            if self.matcher:
                self._airings += self.matcher.feed(self._matched[-1])

    def _flush(self) -> None:
        self._airings += self.matcher.flush() if self.matcher else []
        self._is_flushed = True

    def _settled_s(self) -> float:
        """How far matching has got or, while nothing comes, would have got."""
        if not (self._is_flushed and self._cutter.takes):
            return self.matched_s
        latest_s = self.programme.timeline.latest_s
        return latest_s + max(self._now_s - self.programme.arrivals.of(latest_s) - STALL_S, 0.0)

    def _report(self, settled_s: float) -> Update:
        airings, self._airings = self._airings, []
        matched, self._matched = self._matched, []
        frames = np.concatenate(matched, dtype=SFRAME) if matched else np.zeros(0, SFRAME)
        if not (airings or self._cutter.takes):
            return Update(frames)
        self._cutter.service_name = self.service_name
        # The event that needs the earliest start comes first, so that others can share its file.
        padded = [(airing, self.policy.padding_of(airing.filter)) for airing in airings]
        first_of = {s.key: s.start_s - (p.before_s if p else 0) for s, p in reversed(padded)}
        padded.sort(key=lambda pair: first_of[pair[0].key])
        takes = [(airing, self._cutter.note(airing, padding)) for airing, padding in padded]
        pieces = self._cutter.write(settled_s, self.policy.max_length_s)
        return Update(frames, pieces, [self._describe(airing, take) for airing, take in takes])

    def _describe(self, airing: Airing, take: Take | None) -> PlacedAiring:
        arrivals, start_s = self.programme.arrivals, airing.start_s
        known = self._open.pop(airing.key, None) or (start_s, arrivals.of(start_s), None)
        arrival_s, title = known[1] + start_s - known[0], known[2] or self.title
        if not airing.final:
            self._open[airing.key] = start_s, arrival_s, title
        end_arrival_s = arrivals.of_end(airing.end_s, start_s, arrival_s)
        cut = None
        if take:
            cut = next((cut for cut in reversed(take.cuts) if cut.start_s <= start_s), take.cuts[0])
        offset_s = self._wall_offset_s
        return PlacedAiring(airing, arrival_s + offset_s, end_arrival_s + offset_s, title, cut)

    def _forget(self) -> None:
        programme, policy = self.programme, self.policy
        latest_s, self._collected_s = self._collected_s, programme.timeline.latest_s
        keep_from_s = latest_s - self.look_back_s
        if policy.longest_before_s is not None and (self.analyse or not self.is_plain):
            reached_s = max(self.matched_s, latest_s - _MAX_LAG_S)
            keep_from_s = min(keep_from_s, reached_s - CONFIRMATION_S - policy.longest_before_s)
        for take in self._cutter.takes:
            keep_from_s = min(keep_from_s, take.written_s - 1)
        # Pictures that have stopped must not hold the ring while other programmes fill it.
        idle_s = self._now_s - max(programme.picture_arrival_s, self.metadata_arrival_s)
        is_stale = not self._cutter.takes and idle_s > latest_s - keep_from_s + _MAX_LAG_S
        programme.forget_before(inf if is_stale else keep_from_s)
