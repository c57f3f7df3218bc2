"""The alarms of one channel: for its picture, its sound, and filters that stand for a fault."""

from collections.abc import Mapping

from stbfilter.config.channels import AlarmTimes
from stbfilter.daemon.faults import RECOVERY_S, FaultJudge
from stbfilter.engine.update import Update
from stbfilter.notify.notifier import Notifier
from stbfilter.status import FilterStatus
from stbfilter.storage.store import Store

_SIGNS = {
    "black": "is black, or shows a plain slate or colour bars",
    "frozen": "shows a frozen picture",
    "silent": "is silent, or carries a steady tone",
}


class ChannelAlarms:
    """Raises and ends a channel's alarms, each with a notice that names the channel."""

    def __init__(self, name: str, store: Store, notifier: Notifier) -> None:
        self.judge = FaultJudge()
        self._name, self._store, self._notifier = name, store, notifier
        self._raised: set[tuple[str, str]] = set()  # a fault, and its filter or ""
        self._airing: dict[int, str] = {}  # the filter of each open airing
        self._aired_s: dict[str, float] = {}  # when each filter was last on

    @property
    def faults(self) -> list[str]:
        return sorted({fault for fault, _ in self._raised})

    def follow(
        self, update: Update, times: AlarmTimes, filters: Mapping[str, FilterStatus], now_s: float
    ) -> None:
        """Call it every round. `now_s` is a steady clock."""
        self.judge.feed(update.frames, times, now_s)
        present = {(fault, "") for fault in self.judge.faults}
        if update.airings or self._aired_s:
            self._note_airings(update, now_s)
            present |= {
                ("filter", name)
                for name in self._aired_s
                if name in filters and filters[name].config.alarm
            }
        if present != self._raised:
            self._change_to(present)

    def close(self) -> None:
        """End them all, as nothing is known of the channel any more."""
        self.judge, self._airing, self._aired_s = FaultJudge(), {}, {}
        self._change_to(set())

    def _note_airings(self, update: Update, now_s: float) -> None:
        for placed in update.airings:
            airing = placed.airing
            self._airing[airing.key], self._aired_s[airing.filter] = airing.filter, now_s
            if airing.final:
                del self._airing[airing.key]
        recent = {name: at_s for name, at_s in self._aired_s.items() if now_s - at_s < RECOVERY_S}
        self._aired_s = recent | dict.fromkeys(self._airing.values(), now_s)

    def _change_to(self, present: set[tuple[str, str]]) -> None:
        for fault, name in sorted(present ^ self._raised):
            source = f"{self._name} {fault} {name}".rstrip()
            if (fault, name) not in present:
                self._store.alarm(source, None)
                continue
            named = {"filter": name} if name else {}
            self._notifier.describe_alarm(source, channel=self._name, fault=fault, **named)
            if name:
                self._store.alarm(source, f"{self._name} shows '{name}'; check its source")
            else:
                remedy = f"check its source, or turn off its '{fault}' alarm"
                self._store.alarm(source, f"{self._name} {_SIGNS[fault]}; {remedy}")
        self._raised = present
