"""One watched programme: its S-frames matched, and its airings dated and recorded."""

from collections import deque
from collections.abc import Collection, Iterable
from math import inf

import numpy as np

from stbfilter.engine.admission import Admission
from stbfilter.engine.airing import Airing
from stbfilter.engine.arrivals import MAX_BURST_S, Arrivals
from stbfilter.engine.coded import Described
from stbfilter.engine.cuts import Cut, CutPolicy, Hold
from stbfilter.engine.cutter import Cutter
from stbfilter.engine.excerpt import Footage, footage
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.looks import Look, Verdict
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.matching import STALL_S, Matching
from stbfilter.engine.programme import Programme
from stbfilter.engine.reception import Delivery, Reception
from stbfilter.engine.states import State, StateJudge
from stbfilter.engine.supply import METADATA_WAIT_S, NO_FRAMES, FrameSupply
from stbfilter.engine.update import PlacedAiring, Update
from stbfilter.engine.watched import WatchedTime
from stbfilter.ts.psi import Stream

__all__ = ["Channel", "State", "Update"]

CONFIRMATION_S = 11.0
"""An airing may have started this long before it is first reported."""
LOOK_BACK_S = 2 * METADATA_WAIT_S
"""The least that the ring holds."""
_MAX_LAG_S = 30.0  # of S-frames behind their pictures
_LOOK_MARGIN_S = 0.3
_PATIENT_ROUNDS = 20  # for which a live burst is kept while its S-frames are awaited


class Channel:
    """Made by `Multiplex.follow`."""

    def __init__(
        self,
        reception: Reception,
        matcher: Matcher | None,
        program: int | None,
        languages: Collection[str],
    ) -> None:
        self.program = program
        """As asked for; None stands for the first with clear video."""
        self.number: int | None = None
        """Of the programme that was last followed."""
        self.skims = False
        """Whether local analysis decodes only round what key frames and sound hint at."""
        is_live, ring = reception.delivery is not Delivery.FILE, reception.ring
        may_burst = reception.delivery is Delivery.CONNECTION
        self._arrivals = Arrivals(may_burst)
        # What a live ring already holds may have been counted by the channel before this one.
        start, arrivals = (ring.end, self._arrivals) if is_live else (0, None)
        self.programme = Programme(ring, start, languages, arrivals)
        self._reception, self._matching, self._policy = reception, Matching(matcher), CutPolicy()
        self._supply = FrameSupply(reception, self.programme)
        self._judge = StateJudge(reception, self.programme, self._supply)
        self._admission, self._cutter = Admission(self.utc), Cutter(self.programme)
        self._watched = WatchedTime(self.utc)
        self._stall_s = STALL_S + MAX_BURST_S * may_burst
        self._rounds_s = deque([-inf], _PATIENT_ROUNDS if is_live else 1)  # how far each had got
        self._titles: dict[int, str | None] = {}  # of the open airings
        self._owed: tuple[str, float] | None = None
        self._progress_s = -inf  # by the clock, when matching last moved on
        self._is_drained = False
        self.held_from_s = inf
        """The ring keeps what aired from then on, unless memory runs short."""

    @property
    def state(self) -> State:
        return self._judge.state

    @property
    def counts(self) -> dict[str, int]:
        programme = self.programme
        return {
            "pictures": programme.pictures_seen,
            **programme.items.counts,
            "sframes": self._matching.frames,
            "jumps": programme.timeline.jumps,
        }

    @property
    def service_name(self) -> str | None:
        return self._reception.tables.names.get(self.number or 0)

    @property
    def title(self) -> str | None:
        return self._reception.tables.titles.get(self.number or 0)

    @property
    def video(self) -> Stream | None:
        return self.programme.pmt.video if self.programme.pmt else None

    @property
    def is_radio(self) -> bool:
        tracks = self.programme.tracks
        return bool(tracks and tracks.sound and tracks.video_pid is None)

    @property
    def can_skim(self) -> bool:
        return self._matching.can_scout and not self.is_radio

    @property
    def latest_s(self) -> float:
        """How far the timeline has got."""
        return self.programme.timeline.latest_s

    def use(self, filters: FilterSet) -> None:
        self._matching.use(filters)

    def record_by(self, policy: CutPolicy) -> None:
        self._policy = policy

    def resume_recording(self, filter_name: str, until_utc: float) -> None:
        """Go on, as soon as pictures come, with a recording that a restart cut short."""
        self._owed = filter_name, until_utc

    def split(self, cut: Cut) -> None:
        """End a cut at the next random-access picture, and go on in a new one."""
        self._cutter.split(cut)

    def stop_recording(self, cut: Cut) -> None:
        """End a cut in the next round, with no other to follow it."""
        self._cutter.stop(cut)

    def allow_analysis(self, is_allowed: bool) -> None:
        """Whether to hand out video and sound while there is no metadata. It is, at first."""
        self._supply.allow(is_allowed)

    def restart_analysis(self) -> None:
        """The analyser has lost what it was given: hand it out again from the last S-frame."""
        self._supply.restart()

    def feed_analysis(self, analysed: Iterable[Described]) -> None:
        """Take S-frames of what was handed out, however late. The next round matches them."""
        self._supply.feed(analysed)

    def utc(self, time_s: float) -> float:
        """When a recent point of the timeline aired, by the wall clock as last given."""
        return self._arrivals.utc(time_s, self._reception.wall_offset_s)

    def footage_for(self, look: Look) -> Footage | None:
        """The ring holds it until the look is settled, unless memory runs short."""
        end_s = look.end_s + _LOOK_MARGIN_S
        inside_s = min(look.start_s + _LOOK_MARGIN_S, look.end_s)
        return footage(self.programme, self.service_name, inside_s, end_s, 2 * _LOOK_MARGIN_S)

    def settle(self, look: Look, verdict: Verdict | None) -> None:
        """Answer a look that an update asked for. The next round reports its airing."""
        self._matching.settle(look.key, verdict)

    def recent(self, seconds: float = 0.0) -> bytes:
        """The last `seconds` or more, as a stream that opens as a recording does; or nothing."""
        found = footage(self.programme, self.service_name, self.latest_s, inf, seconds + 0.5)
        return found.data if found else b""

    def around(self, utc_s: float) -> tuple[bytes, float] | None:
        """A short stream that shows what aired then, and how far into it; None if that is gone."""
        time_s = self._time_of(utc_s)
        found = footage(self.programme, self.service_name, time_s, time_s)
        is_held = found and found.first_s <= time_s <= self.latest_s
        return (found.data, time_s - found.first_s) if found and is_held else None

    def collect(self) -> Update:
        """Between `Multiplex.begin_round` and `end_round`."""
        reception, programme, supply = self._reception, self.programme, self._supply
        programme.digest()
        if reception.is_over:
            programme.end()
        elif self._arrivals.is_settling(reception.now_s):
            self._progress_s = reception.now_s
            return Update(NO_FRAMES)
        self.number = programme.pmt.program if programme.pmt else self.number
        frames = supply.take_all() if self._is_drained else supply.take()
        self._matching.feed(frames)
        self._progress_s = reception.now_s if len(frames) else self._progress_s
        stall_s = self._stall_s + _MAX_LAG_S * supply.is_lagging
        if self._is_drained or reception.now_s - self._progress_s > stall_s:
            self._matching.flush()
        pause_s = max(reception.pause_s, self._arrivals.burst_s * reception.is_connected)
        self._judge.judge(pause_s)
        update = self._update(frames, self._settled_s())
        is_flowing = self._idle_s() < min(pause_s, MAX_BURST_S) + STALL_S / 2
        descriptors = self._matching.descriptors
        scout = self._matching.scout if self.skims and supply.is_plain and self.can_skim else None
        update.coded = supply.hand_out(is_flowing and not self._is_drained, descriptors, scout)
        update.looks = self._matching.take_looks(self.latest_s - 2 * _LOOK_MARGIN_S)
        self._is_drained = reception.is_over
        self._forget()
        return update

    def close(self) -> Update:
        """For `Multiplex.unfollow`."""
        self.programme.digest()
        self._matching.feed(frames := self._supply.take_all())
        self._matching.close()
        return self._update(frames, inf)

    def _time_of(self, utc_s: float) -> float:
        time_s = self.latest_s + utc_s - self.utc(self.latest_s)
        return time_s + utc_s - self.utc(time_s)  # in case the anchor changes between them

    def _settled_s(self) -> float:
        """How far matching has got or, while nothing comes, would have got."""
        if not self._matching.is_flushed:
            return self._matching.matched_s
        return self.latest_s + max(self._idle_s() - self._stall_s, 0.0)

    def _idle_s(self) -> float:
        arrival_s = max(self.programme.picture_arrival_s, self._supply.metadata_arrival_s)
        return self._reception.now_s - arrival_s

    def _update(self, frames: np.ndarray, settled_s: float) -> Update:
        update = Update(frames, self._watched.feed(frames))
        if self._owed and self.programme.pictures:
            name, until_utc = self._owed
            is_wanted = self._policy.padding_of(name) is not None
            if not is_wanted or self._cutter.resume(name, self._time_of(until_utc), self._policy):
                self._owed = None
        found = self._matching.take_airings()
        airings = [(each, self._admission.judge(each, self._policy)) for each in found]
        if airings or self._cutter.is_recording:
            update.pieces, cuts, update.unwanted = self._cutter.cut(
                airings, self._policy, settled_s, self.service_name
            )
            update.airings = [self._place(*a, cut) for a, cut in zip(airings, cuts, strict=True)]
        return update

    def _place(self, airing: Airing, held: Hold | None, cut: Cut | None) -> PlacedAiring:
        title = self._titles.pop(airing.key, None) or self.title
        if not airing.final:
            self._titles[airing.key] = title
        return PlacedAiring(airing, self.utc(airing.start_s), title, cut, held)

    def _forget(self) -> None:
        programme, supply, before_s = self.programme, self._supply, self._policy.longest_before_s
        held_s = self._matching.held_from_s - max(before_s or 0.0, _LOOK_MARGIN_S)
        held_s = min(held_s, self.held_from_s)
        keep_from_s = min(self._rounds_s[-1] - LOOK_BACK_S, self._cutter.written_s - 1, held_s)
        if supply.is_allowed or not supply.is_plain:
            reached_s = max(self._matching.matched_s, self._rounds_s[0] - _MAX_LAG_S)
            needed_s = 0.0 if before_s is None else CONFIRMATION_S + before_s
            keep_from_s = min(keep_from_s, reached_s - needed_s)
        self._rounds_s.append(self.latest_s)
        # Pictures that have stopped must not hold the ring while other programmes fill it.
        is_stale = self._idle_s() > self.latest_s - keep_from_s + self._stall_s + _MAX_LAG_S
        programme.forget_before(inf if is_stale and not self._cutter.is_recording else keep_from_s)
