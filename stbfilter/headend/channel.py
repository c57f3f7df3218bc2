"""Running one input to one output: between files at full speed, or in real time on a network."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import stbfilter.headend.warmup  # noqa: F401
from stbfilter.config.route import Route
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.inserter import Inserter
from stbfilter.headend.schedule import Pacer, Schedule
from stbfilter.headend.sinks import NetworkSink, Sink, open_file_sink
from stbfilter.headend.sources import FileSource, PacketSource, open_source
from stbfilter.net.address import UdpAddress
from stbfilter.net.send import PacedSender

log = logging.getLogger(__name__)

_FILE_CHUNK_BYTES, _LIVE_CHUNK_BYTES = 1 << 20, 1 << 16
_FILE_HOLD_S = 10
_PERIOD_S = 0.04  # between batches of live work
_LEAD_S = 2 * _PERIOD_S  # packets reach the sender this long before they are due
_NO_SIGNAL_S = 2
_LAST_ANALYSIS_S = 5


def annotate_file(
    source_path: Path | None,
    output_path: Path | None,
    loop: bool = False,
    on_read: Callable[[int], None] = lambda size_bytes: None,
    language: str | None = None,
) -> HeadendCounts:
    """Between files or pipes (None), at the speed of the analysis. No metadata is dropped."""
    counts, schedule = HeadendCounts(), Schedule()
    with (
        closing(FileSource(source_path, loop, _FILE_CHUNK_BYTES, counts)) as source,
        open_file_sink(output_path) as sink,
        closing(Inserter(counts, live=False, language=language)) as inserter,
    ):
        hold_s = 1 if source.size_bytes is None else _FILE_HOLD_S  # a pipe may carry live video
        while not source.ended:
            source.wait()
            read_bytes = source.read_bytes
            if (batch := source.read()) and (timed := schedule.feed(batch)):
                inserter.feed(timed)
                inserter.wait()
                if ready := inserter.release(timed.end_s - hold_s):
                    sink.put(ready)
            on_read(source.read_bytes - read_bytes)
        if timed := schedule.flush():
            inserter.feed(timed)
        inserter.end()
        inserter.wait()
        if ready := inserter.release(math.inf, final=True):
            sink.put(ready)
    return counts


def relay(route: Route, keep_going: Callable[[HeadendCounts], bool]) -> HeadendCounts:
    """In real time, until the input ends or `keep_going`, which is asked often, says no."""
    counts = HeadendCounts()
    with ExitStack() as stack:
        source = stack.enter_context(closing(open_source(route, _LIVE_CHUNK_BYTES, counts)))
        sink: Sink
        if isinstance(route.output, UdpAddress):
            sender = PacedSender(route.output, route.output_interface, route.ttl)
            sink = NetworkSink(stack.enter_context(closing(sender)), counts)
        else:
            sink = stack.enter_context(open_file_sink(route.output))
        inserter = stack.enter_context(
            closing(Inserter(counts, live=True, language=route.language))
        )
        log.info("%s, %g s later", route, route.delay_s)
        _Relay(source, inserter, sink, route.delay_s, counts).run(keep_going)
    return counts


class _Relay:
    """The real-time loop: it reads, annotates and sends, a period at a time."""

    def __init__(
        self,
        source: PacketSource,
        inserter: Inserter,
        sink: Sink,
        delay_s: float,
        counts: HeadendCounts,
    ) -> None:
        self._source, self._inserter, self._sink = source, inserter, sink
        self._delay_s, self._counts = delay_s, counts
        self._schedule, self._pacer = Schedule(), Pacer(delay_s)
        self._arrived_s = self._timed_s = time.monotonic()
        self._reported_silence = False

    def run(self, keep_going: Callable[[HeadendCounts], bool]) -> None:
        while not self._source.ended and keep_going(self._counts):
            now_s = time.monotonic()
            self._read(now_s)
            self._watch_signal(now_s)
            self._play(now_s, math.inf)
        self._finish()

    def _read(self, now_s: float) -> None:
        wanted_s = now_s + self._delay_s + _PERIOD_S
        while self._source.pushed or self._pacer.due_s < wanted_s:
            if not self._schedule.waiting:
                self._timed_s = now_s
            batch = self._source.read()
            timed = self._schedule.feed(batch) if batch else None
            if batch:
                self._arrived_s = now_s
            # Live packets cannot wait for a PCR that does not come.
            if not timed and (self._source.pushed or not batch):
                waited_s = now_s - self._timed_s
                timed = self._schedule.flush(waited_s) if waited_s > self._delay_s / 2 else None
            if timed:
                self._timed_s = now_s
                self._inserter.feed(self._pacer.place(timed, now_s, self._source.pushed))
            if self._source.pushed or not batch or time.monotonic() > now_s + _PERIOD_S:
                return

    def _watch_signal(self, now_s: float) -> None:
        silent = now_s - max(self._arrived_s, self._pacer.due_s - self._delay_s) > _NO_SIGNAL_S
        self._counts.signal = int(not silent and self._counts.input_packets > 0)
        if silent != self._reported_silence:
            self._reported_silence = silent
            if silent:
                log.warning("no signal: %s", self._source.silence)
            else:
                log.info("the signal is back")

    def _play(self, now_s: float, limit_s: float) -> float:
        """Send for one period, and say when more is due."""
        if ready := self._inserter.release(min(now_s + _LEAD_S, limit_s)):
            self._sink.put(ready)
        while True:
            next_s = self._sink.send_due(time.monotonic())
            if (awake_s := time.monotonic()) >= now_s + _PERIOD_S:
                return next_s
            time.sleep(max(0, min(next_s, now_s + _PERIOD_S) - awake_s))

    def _finish(self) -> None:
        """Play out what is held. The very end waits a little for the last S-frames."""
        if timed := self._schedule.flush():
            self._inserter.feed(self._pacer.place(timed, time.monotonic(), self._source.pushed))
        self._inserter.end()
        end_s = self._pacer.due_s - _LEAD_S
        while (now_s := time.monotonic()) < end_s + _LAST_ANALYSIS_S:
            if self._inserter.analysed:
                break
            self._play(now_s, end_s)
        if ready := self._inserter.release(math.inf, final=True):
            self._sink.put(ready)
        while (next_s := self._sink.send_due(time.monotonic())) < math.inf:
            time.sleep(max(0, next_s - time.monotonic()))
