"""Following one sender where several reach the same socket."""

import math
from ipaddress import ip_address
from typing import NamedTuple

import numpy as np

from stbfilter.net.input import Consumer

TAKE_OVER_S = 1.0
"""How long the followed sender must be silent before another is taken up."""
_ALARM_S = 15
_MAX_WAITING_BYTES = 32 << 20
_SOCKADDR_IN_BYTES = 16


class _Waiting(NamedTuple):
    """Datagrams of other senders, which came after the followed one was last heard."""

    slots: np.ndarray
    lengths: np.ndarray
    senders: np.ndarray
    came_s: float


class SenderChoice:
    """Passes on the datagrams of one sender.

    Those of another wait until it is clear whether the first has stopped. So a sender that
    restarts, and thereby changes its port, loses nothing.
    """

    def __init__(self, consumer: Consumer) -> None:
        self.ignored = 0
        self._consumer = consumer
        self._followed = self._rival = b""
        self._heard_s = self._rival_s = -math.inf
        self._waiting: list[_Waiting] = []

    @property
    def rivalry(self) -> tuple[str, str] | None:
        """The followed sender and another, while both send."""
        return (_shown(self._followed), _shown(self._rival)) if self._rival else None

    def feed(
        self, slots: np.ndarray, lengths: np.ndarray, senders: np.ndarray, now_s: float
    ) -> None:
        """`senders` has each datagram's socket address as a row of bytes."""
        self._followed = self._followed or senders[0].tobytes()
        if self._waiting or senders.tobytes() != self._followed * len(senders):
            slots, lengths = self._sort_out(slots[:, : lengths.max()], lengths, senders, now_s)
        if len(lengths):
            self._heard_s = now_s
            self._consumer.on_datagrams(slots, lengths, now_s)

    def settle(self, now_s: float) -> None:
        """Call this when the socket has been read empty."""
        if self._waiting and now_s - self._heard_s > TAKE_OVER_S:
            self._take_over()
        if now_s - self._rival_s > _ALARM_S:
            self._rival = b""

    def _sort_out(
        self, slots: np.ndarray, lengths: np.ndarray, senders: np.ndarray, now_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        followed = (senders == np.frombuffer(self._followed, np.uint8)).all(axis=1)
        end = int(np.flatnonzero(followed)[-1]) + 1 if followed.any() else 0
        if end:
            for others in [*(one.senders for one in self._waiting), senders[:end][~followed[:end]]]:
                if len(others):
                    self.ignored += len(others)
                    self._rival, self._rival_s = others[-1].tobytes(), now_s
            self._waiting.clear()
        if sum(one.slots.nbytes for one in self._waiting) > _MAX_WAITING_BYTES:
            self.ignored += len(lengths) - end
        elif end < len(lengths):
            rest = slots[end:].copy(), lengths[end:], senders[end:].copy()
            self._waiting.append(_Waiting(*rest, now_s))
        return np.ascontiguousarray(slots[followed]), lengths[followed]

    def _take_over(self) -> None:
        waiting, self._waiting, self._rival = self._waiting, [], b""
        senders = np.concatenate([one.senders for one in waiting])
        turns = 1 + np.count_nonzero((senders[1:] != senders[:-1]).any(axis=1))
        one_after_another = turns == len(np.unique(senders, axis=0))
        self._followed = senders[-1 if one_after_another else 0].tobytes()
        self._consumer.on_break(waiting[0].came_s)
        for one in waiting:
            if one_after_another:
                self._heard_s = one.came_s
                self._consumer.on_datagrams(one.slots, one.lengths, one.came_s)
            else:
                self.feed(*one)


def _shown(sender: bytes) -> str:
    """A sockaddr_in or a sockaddr_in6, as ip(7) and ipv6(7) lay them out."""
    host = ip_address(sender[4:8] if len(sender) == _SOCKADDR_IN_BYTES else sender[8:24])
    return f"{host} port {int.from_bytes(sender[2:4])}"
