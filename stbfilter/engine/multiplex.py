"""The engine's entrance: everything that comes from one socket or file.

Feeding runs only kernels. The Python work waits for `collect`, which suits a call every half
second or so. `now_s` is a monotonic clock; for a file, leave it at 0.
"""

from collections.abc import Collection
from math import inf

import numpy as np

from stbfilter.engine.channel import Channel
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.reception import Delivery, Reception
from stbfilter.engine.ring import Ring
from stbfilter.engine.update import Update
from stbfilter.ts.framing import Framer
from stbfilter.ts.guess import guess_pmt
from stbfilter.ts.packet import PACKET_BYTES
from stbfilter.ts.psi import Pmt
from stbfilter.ts.replay import Delivered, ReplayGuard
from stbfilter.ts.rtp import Unwrapper

_GUESS_EVERY_S = 3.0
_TABLE_WAIT_S = 1.5
_TABLE_WAIT_PACKETS = (4 << 20) // PACKET_BYTES
_SLACK_PACKETS = 512  # for a picture that has begun and is not yet marked
_HELD_GRACE_S = 0.5  # a late datagram may be in the socket, waiting for the next poll
_TABLE_PIDS = range(0x20)
_STATED_AGE_S = -60, 6 * 3600  # a source whose time is further from ours has a wrong clock


class Multiplex:
    """Turns bytes into packets, keeps them in the ring, and gives each channel its programme."""

    def __init__(self, max_ring_bytes: int = 256 << 20, delivery: Delivery = Delivery.FILE) -> None:
        self._reception = reception = Reception(delivery, Ring(max_ring_bytes))
        self.ring, self.tables, self._monitor = reception.ring, reception.tables, reception.monitor
        self.channels: list[Channel] = []
        self._unwrapper, self._framer = Unwrapper(), Framer()
        self._guard = ReplayGuard() if delivery is Delivery.CONNECTION else None
        self._stated_utc_s: float | None = None
        self._guessed: dict[int, Pmt] = {}
        self._settled: set[Channel] = set()  # those that have chosen their programme for good
        self._next_guess: tuple[float, int] | None = -inf, 0

    @property
    def programs(self) -> dict[int, Pmt]:
        """The maps that have come, or the one that was guessed for a stream without tables."""
        return self.tables.pmts or self._guessed

    @property
    def counts(self) -> dict[str, int]:
        parts = self._unwrapper, self._framer, self._guard, self._monitor, self.tables
        counts = {name: value for part in parts if part for name, value in part.counts.items()}
        return {**counts, "ring_overruns": self.ring.overruns}

    def follow(
        self,
        matcher: Matcher | None = None,
        program: int | None = None,
        languages: Collection[str] = (),
    ) -> Channel:
        """Start on a programme. With no matcher, its updates bring S-frames and no airings."""
        self.channels.append(Channel(self._reception, matcher, program, languages))
        self._assign_programs()
        return self.channels[-1]

    def unfollow(self, channel: Channel) -> Update:
        """Stop watching, and end the channel's open airings and cuts."""
        self.drop(channel)
        return channel.close()

    def drop(self, channel: Channel) -> None:
        """Forget a channel, without running any more of its code."""
        self.channels = [each for each in self.channels if each is not channel]
        self._settled.discard(channel)

    def feed_datagrams(self, slots: np.ndarray, lengths: np.ndarray, now_s: float) -> None:
        """Take `slots[i, :lengths[i]]` for each of the int32 `lengths`. They are copied."""
        self.feed_bytes(self._unwrapper.feed(slots, lengths, now_s), now_s)

    def feed_bytes(self, chunk: bytes | np.ndarray, now_s: float = 0.0) -> None:
        """Take the next bytes, cut anywhere. A writable uint8 array is kept, not copied."""
        if len(chunk):
            self._reception.is_connected = True
            if len(packets := self._framer.feed(chunk)):
                self._guard_packets(packets, now_s)
            else:
                self._reception.bytes_s = now_s

    def state_utc(self, utc_s: float, now_utc_s: float) -> None:
        """The source says that the first picture in the next bytes aired at `utc_s`."""
        is_credible = _STATED_AGE_S[0] <= now_utc_s - utc_s <= _STATED_AGE_S[1]
        self._stated_utc_s = utc_s if is_credible else None

    def interrupt(self, now_s: float) -> None:
        """What comes next need not continue what came: it may skip, or repeat."""
        if len(packets := self._framer.feed(b"", final=True)):
            self._guard_packets(packets, now_s)
        self._reception.is_connected = False
        for delivered in self._guard.interrupt(self._reception.pause_s) if self._guard else ():
            self._feed_packets(*delivered)

    def end_input(self, now_s: float = 0.0) -> None:
        """The next round hands out all that is left, and the one after it ends the airings."""
        self.interrupt(now_s)
        self._reception.is_over = True
        self._look_for_programs(now_s)

    def collect(self, now_s: float = 0.0, utc_s: float = 0.0) -> list[tuple[Channel, Update]]:
        """A whole round: match what has come, and say what it has brought each channel."""
        self.begin_round(now_s, utc_s)
        updates = [(channel, channel.collect()) for channel in self.channels]
        self.end_round()
        return updates

    def begin_round(self, now_s: float, utc_s: float, pause_s: float = 0.0) -> None:
        """Each channel's `collect` may follow. The protocol may pause for `pause_s` at a time."""
        reception = self._reception
        reception.now_s, reception.wall_offset_s, reception.pause_s = now_s, utc_s - now_s, pause_s
        if self._guard:
            for delivered in self._guard.tend(now_s):
                self._feed_packets(*delivered)
            reception.is_held = self._guard.is_holding
        elif now_s - reception.bytes_s > _HELD_GRACE_S:
            self.feed_bytes(self._unwrapper.release(now_s), reception.bytes_s)
        if not self._is_settled():
            self._look_for_programs(now_s)

    def end_round(self) -> None:
        """Let the ring go of what no channel needs."""
        needed = self.ring.end - (_SLACK_PACKETS if self._is_settled() else 2 * _TABLE_WAIT_PACKETS)
        for channel in self.channels:
            if pictures := channel.programme.pictures:
                needed = min(needed, pictures[0].position)
        self.ring.release(needed)

    def _is_settled(self) -> bool:
        """Until then, a channel may yet need any programme's packets."""
        return 0 < len(self.channels) == len(self._settled)

    def _has_waited_for_tables(self, now_s: float) -> bool:
        """Whether every table of a sound stream would have come by now."""
        is_late = now_s - self._reception.first_packet_s > _TABLE_WAIT_S
        return is_late or self._reception.is_over or self.ring.end > _TABLE_WAIT_PACKETS

    def _guard_packets(self, packets: np.ndarray, now_s: float) -> None:
        delivered, self._stated_utc_s = Delivered(packets, now_s, self._stated_utc_s), None
        for new in self._guard.feed(delivered) if self._guard else (delivered,):
            self._feed_packets(*new)

    def _feed_packets(self, packets: np.ndarray, now_s: float, utc_s: float | None) -> None:
        reception = self._reception
        reception.bytes_s = reception.packets_s = now_s
        if reception.first_packet_s > now_s:
            reception.first_packet_s = now_s
        if utc_s is not None:
            for channel in self.channels:
                channel.programme.state_utc(utc_s)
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
            if now_s >= after_s or self.ring.end >= position or self._reception.is_over:
                end = self.ring.end
                pmt = guess_pmt(self.ring.read(end - 2 * _TABLE_WAIT_PACKETS, end))
                self._guessed = {pmt.program: pmt} if pmt else {}
                self._next_guess = (
                    None if pmt else (now_s + _GUESS_EVERY_S, end + _TABLE_WAIT_PACKETS)
                )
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
        elif len(self.tables.pmt_pids) <= 1 or self._has_waited_for_tables(
            self._reception.packets_s
        ):
            listed = [programs[n] for n in self.tables.pmt_pids if n in programs]
            pmt = max(listed or programs.values(), key=self._merit, default=None)
        else:
            pmt = None
        has_no_choice = number is not None or len(self.tables.pmt_pids) <= 1
        if pmt and (has_no_choice or self._is_best_possible(pmt)):
            self._settled.add(channel)
        else:
            self._settled.discard(channel)
        return pmt

    def _is_best_possible(self, pmt: Pmt) -> bool:
        is_clear, _, _, has_clear_sound = self._merit(pmt)
        has_all_maps = len(self.programs) == len(self.tables.pmt_pids)
        is_all_radio = has_all_maps and not any(each.video for each in self.programs.values())
        return is_clear or (is_all_radio and has_clear_sound)

    def _merit(self, pmt: Pmt) -> tuple[bool, bool, bool, bool]:
        """Clear video comes first, then any video, then clear sound."""
        video, sound = pmt.video, pmt.sound()
        clear, scrambled = self._monitor.traffic(video.pid) if video else (0, 0)
        heard, unheard = self._monitor.traffic(sound.pid) if sound and not video else (0, 0)
        return clear > scrambled, clear + scrambled > 0, video is not None, heard > unheard
