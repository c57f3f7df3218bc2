"""Which state a channel is in, going by what has lately arrived."""

from enum import StrEnum
from math import inf

from stbfilter.engine.programme import Programme
from stbfilter.engine.reception import Reception
from stbfilter.engine.supply import FrameSupply

SILENCE_S = 3.0
"""How long something must be overdue to change a channel's state."""
_VIDEO_SILENCE_S = 6.0


class State(StrEnum):
    """Only the last two are watched. Radio has them too."""

    STARTING = "starting"
    NO_SIGNAL = "no signal"
    NOT_TS = "not a transport stream"
    NO_PROGRAM = "no programme"
    NO_VIDEO = "no video"
    SCRAMBLED = "scrambled"
    PLAIN = "plain"
    ANNOTATED = "annotated"


class StateJudge:
    """Keeps one channel's `state`."""

    def __init__(self, reception: Reception, programme: Programme, supply: FrameSupply) -> None:
        self.state = State.STARTING
        self._reception, self._programme, self._supply = reception, programme, supply
        self._first_round_s = inf
        self._scrambled_packets, self._scrambled_s = 0, -inf

    def judge(self, pause_s: float) -> None:
        """Nothing is overdue during the `pause_s` that may lie between deliveries."""
        self._first_round_s = min(self._first_round_s, self._reception.now_s)
        if not self._reception.is_held:
            self.state = self._state(self._reception.now_s - pause_s)

    def _state(self, due_s: float) -> State:
        reception, programme, supply = self._reception, self._programme, self._supply
        if due_s - reception.packets_s > SILENCE_S:
            state = State.NO_SIGNAL if due_s - reception.bytes_s > SILENCE_S else State.NOT_TS
            return state if due_s - self._first_round_s > SILENCE_S else State.STARTING
        if due_s - supply.metadata_arrival_s <= _VIDEO_SILENCE_S and not supply.is_plain:
            return State.ANNOTATED
        idle_s = due_s - programme.picture_arrival_s
        if idle_s > SILENCE_S and due_s - self._last_scrambled_s() <= SILENCE_S:
            return State.SCRAMBLED
        if idle_s <= _VIDEO_SILENCE_S and programme.tracks:
            return State.PLAIN if supply.is_plain else State.STARTING
        was_absent = self.state in (State.STARTING, State.NO_SIGNAL)
        if was_absent and due_s - max(reception.first_packet_s, self._first_round_s) <= SILENCE_S:
            return State.STARTING
        return State.NO_VIDEO if programme.tracks else State.NO_PROGRAM

    def _last_scrambled_s(self) -> float:
        tracks = self._programme.tracks
        pid = tracks.lead[0] if tracks else None
        count = 0 if pid is None else self._reception.monitor.traffic(pid)[1]
        if count > self._scrambled_packets:
            self._scrambled_s = self._reception.now_s
        self._scrambled_packets = count
        return self._scrambled_s
