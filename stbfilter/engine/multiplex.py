"""The engine's entrance: everything that comes from one socket or file.

Feeding runs only kernels. The Python work waits for `collect`, which suits a call every half
second or so. `now_s` is a monotonic clock; for a file, leave it at 0.
"""

from math import inf

import numpy as np

from stbfilter.engine.channel import Channel, State, Update
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.ring import Ring
from stbfilter.ts.framing import Framer
from stbfilter.ts.guess import guess_pmt
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.packet import PACKET_BYTES
from stbfilter.ts.psi import Pmt
from stbfilter.ts.rtp import Unwrapper
from stbfilter.ts.tables import Tables

SILENCE_S = 3.0
"""How long something must be absent to change a channel's state."""
_VIDEO_SILENCE_S = 6.0
_TABLE_WAIT_S = 1.5
_TABLE_WAIT_PACKETS = (4 << 20) // PACKET_BYTES
_SLACK_PACKETS = 512  # for a picture that has begun and is not yet marked
_HELD_GRACE_S = 0.5  # a late datagram may be in the socket, waiting for the next poll
_TABLE_PIDS = range(0x20)


class Multiplex:
    def __init__(self, max_ring_bytes: int = 256 << 20) -> None:
        self.ring = Ring(max_ring_bytes)
        self.tables = Tables()
        self.channels: list[Channel] = []
        self._unwrapper, self._framer, self._monitor = Unwrapper(), Framer(), Monitor()
        self._guessed: dict[int, Pmt] = {}
        self._settled: set[Channel] = set()  # those that have chosen their programme for good
        self._scrambled: dict[Channel, tuple[int, float]] = {}  # packets, and when they last rose
        self._first_collect_s = self._first_packet_s = inf
        self._bytes_s = self._packets_s = -inf
        self._next_guess: tuple[float, int] | None = -inf, 0
        self._is_over = False

    @property
    def programs(self) -> dict[int, Pmt]:
        """The maps that have come, or the one that was guessed for a stream without tables."""
        return self.tables.pmts or self._guessed

    @property
    def counts(self) -> dict[str, int]:
        parts = self._unwrapper, self._framer, self._monitor, self.tables
        counts = {name: value for part in parts for name, value in part.counts.items()}
        return {**counts, "ring_overruns": self.ring.overruns}

    def follow(self, matcher: Matcher | None = None, program: int | None = None) -> Channel:
        """Start on a programme. With no matcher, its updates bring S-frames and no airings."""
        channel = Channel(self.ring, matcher, program)
        self.channels.append(channel)
        self._assign_programs()
        return channel

    def unfollow(self, channel: Channel) -> Update:
        """Stop watching, and end the channel's open events and cuts."""
        self.channels.remove(channel)
        self._settled.discard(channel)
        self._scrambled.pop(channel, None)
        self._assign_programs()
        return channel.close()

    def feed_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        """Take `slots[i, :lengths[i]]` for each of the int32 `lengths`. They are copied."""
        self.feed_bytes(self._unwrapper.feed(slots, lengths, now_s), now_s)

    def feed_bytes(self, chunk: bytes | np.ndarray, now_s: float = 0.0) -> None:
        """Take the next bytes, cut anywhere. A writable uint8 array is kept, not copied."""
        if len(chunk):
            self._bytes_s = now_s
            self._feed_packets(self._framer.feed(chunk), now_s)

    def end_input(self, now_s: float = 0.0) -> None:
        """At the end of a file: the next `collect` gives all that is left."""
        self._feed_packets(self._framer.feed(b"", final=True), now_s)
        self._is_over = True
        self._look_for_programs(now_s)

    def collect(self, now_s: float = 0.0, utc_s: float = 0.0) -> list[tuple[Channel, Update]]:
        """Match what has come, and say what each channel has to report, record and analyse."""
        self._first_collect_s = min(self._first_collect_s, now_s)
        if now_s - self._bytes_s > _HELD_GRACE_S:
            self.feed_bytes(self._unwrapper.release(now_s), self._bytes_s)
        is_settled = self._is_settled()
        if not is_settled:
            self._look_for_programs(now_s)
        needed = self.ring.end - (_SLACK_PACKETS if is_settled else 2 * _TABLE_WAIT_PACKETS)
        updates = []
        for channel in self.channels:
            programme = channel.programme
            programme.digest()
            if self._is_over:
                programme.end()
            if programme.pmt:
                channel.service_name = self.tables.names.get(programme.pmt.program)
                channel.title = self.tables.titles.get(programme.pmt.program)
            updates.append((channel, channel.collect(now_s, utc_s, self._is_over)))
            channel.state = self._state_of(channel, now_s)
            if programme.pictures:
                needed = min(needed, programme.pictures[0].position)
        self.ring.release(needed)
        return updates

    def _is_settled(self) -> bool:
        """Until then, a channel may yet need any programme's packets."""
        return 0 < len(self.channels) == len(self._settled)

    def _has_waited_for_tables(self, now_s: float) -> bool:
        """Whether every table of a sound stream would have come by now."""
        is_late = now_s - self._first_packet_s > _TABLE_WAIT_S
        return is_late or self._is_over or self.ring.end > _TABLE_WAIT_PACKETS

    def _feed_packets(self, packets: np.ndarray, now_s: float) -> None:
        if not len(packets):
            return
        self._packets_s = now_s
        if self._first_packet_s > now_s:
            self._first_packet_s = now_s
        start = 0
        for row in self.tables.feed(packets):
            self._keep(packets[start : row + 1], now_s)
            start = row + 1
            if self.tables.pmts:
                self._guessed, self._next_guess = {}, None
            self._assign_programs()
        self._keep(packets[start:] if start else packets, now_s)

    def _keep(self, packets: np.ndarray, now_s: float) -> None:
        packets, position = self._monitor.feed(packets), self.ring.end
        if len(packets):
            self.ring.append(packets, now_s)
            for channel in self.channels:
                channel.programme.feed(packets, position, now_s)

    def _look_for_programs(self, now_s: float) -> None:
        if self._next_guess and self._has_waited_for_tables(now_s):
            after_s, position = self._next_guess
            if now_s >= after_s or self.ring.end >= position or self._is_over:
                end = self.ring.end
                pmt = guess_pmt(self.ring.read(end - 2 * _TABLE_WAIT_PACKETS, end))
                self._guessed = {pmt.program: pmt} if pmt else {}
                self._next_guess = None if pmt else (now_s + SILENCE_S, end + _TABLE_WAIT_PACKETS)
        self._assign_programs()

    def _assign_programs(self) -> None:
        followed: set[int] = set()
        for channel in self.channels:
            pmt = self._program_for(channel)
            channel.programme.follow(pmt)
            followed |= pmt.pids if pmt else set()
        unwanted = {*_TABLE_PIDS, *self.tables.pmt_pids.values()}
        if self._is_settled():
            unwanted.update(*(pmt.pids for pmt in self.programs.values()))
        self._monitor.drop(unwanted - followed)

    def _program_for(self, channel: Channel) -> Pmt | None:
        programs, number, current = self.programs, channel.program, channel.programme.pmt
        if number is None and current and channel in self._settled and current.program in programs:
            return programs[current.program]
        if number is not None:
            pmt = programs.get(number)
        elif len(self.tables.pmt_pids) <= 1 or self._has_waited_for_tables(self._packets_s):
            listed = [programs[n] for n in self.tables.pmt_pids if n in programs]
            pmt = max(listed or programs.values(), key=self._merit, default=None)
        else:
            pmt = None
        has_no_choice = number is not None or len(self.tables.pmt_pids) <= 1
        if pmt and (has_no_choice or all(self._merit(pmt))):
            self._settled.add(channel)
        else:
            self._settled.discard(channel)
        return pmt

    def _merit(self, pmt: Pmt) -> tuple[bool, bool, bool]:
        clear, scrambled = self._monitor.traffic(pmt.video.pid) if pmt.video else (0, 0)
        return clear > scrambled, clear + scrambled > 0, pmt.video is not None

    def _state_of(self, channel: Channel, now_s: float) -> State:
        programme = channel.programme
        if now_s - self._packets_s > SILENCE_S:
            state = State.NO_SIGNAL if now_s - self._bytes_s > SILENCE_S else State.NOT_TS
            return state if now_s - self._first_collect_s > SILENCE_S else State.STARTING
        if now_s - channel.metadata_arrival_s <= _VIDEO_SILENCE_S and not channel.is_plain:
            return State.ANNOTATED
        idle_s = now_s - programme.picture_arrival_s
        if idle_s > SILENCE_S and self._is_scrambled(channel, now_s):
            return State.SCRAMBLED
        if idle_s <= _VIDEO_SILENCE_S and programme.pmt:
            return State.PLAIN if channel.is_plain else State.STARTING
        was_absent = channel.state in (State.STARTING, State.NO_SIGNAL)
        if was_absent and now_s - self._first_packet_s <= SILENCE_S:
            return State.STARTING
        return State.NO_VIDEO if programme.pmt else State.NO_PROGRAM

    def _is_scrambled(self, channel: Channel, now_s: float) -> bool:
        pmt = channel.programme.pmt
        count = self._monitor.traffic(pmt.video.pid)[1] if pmt and pmt.video else 0
        before, rose_s = self._scrambled.get(channel, (0, -inf))
        self._scrambled[channel] = count, (rose_s := now_s if count > before else rose_s)
        return now_s - rose_s <= SILENCE_S
