"""One programme on its way in: whether it is to be annotated, and what is sent for analysis."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from stbfilter.engine.coded import DECODABLE_VIDEO, CodedRun
from stbfilter.headend.analysis import ProgrammeAnalysis
from stbfilter.headend.batch import TimedPackets
from stbfilter.headend.counts import HeadendCounts
from stbfilter.metadata.wire import KEY
from stbfilter.ts.packet import unit_starts
from stbfilter.ts.pes import Pes, PesReader
from stbfilter.ts.psi import VIDEO_CODECS, Pmt

_UPSTREAM_WAIT_S = 2  # for a listed KLV stream to show whether it is ours
_SILENCE_S = 5  # after which video, or an earlier head-end's metadata, is taken to have stopped


class Essence(NamedTuple):
    """The streams of a programme that are analysed."""

    leading_pid: int
    """That of the video or, on radio, of the sound. Without it there are no S-frames."""
    video_codec: str | None
    sound_pid: int | None
    sound_codec: str | None


def essence_of(pmt: Pmt, languages: Collection[str]) -> Essence | None:
    """None if the programme is to be left alone. Video in another codec does not make it radio."""
    sound_pid, sound_codec = pmt.sound(languages) or (None, None)
    for stream in filter(pmt.is_video, pmt.streams):
        if (codec := VIDEO_CODECS[stream.stream_type]) in DECODABLE_VIDEO:
            return Essence(stream.pid, codec, sound_pid, sound_codec)
    if pmt.video or sound_pid is None:
        return None
    return Essence(sound_pid, None, sound_pid, sound_codec)


class Intake:
    """One programme of the input.

    The output runs behind the input, so each decision is noted with the packet it dates from.
    """

    def __init__(
        self,
        pmt: Pmt,
        essence: Essence,
        position: int,
        time_s: float,
        counts: HeadendCounts,
        live: bool,
    ) -> None:
        self.essence = essence
        self.pmt = pmt
        self.metadata_pid: int | None = None
        self.analysis: ProgrammeAnalysis | None = None
        self.annotating = False
        self.end_position: int | None = None
        self._counts, self._live = counts, live
        self._switches: deque[tuple[int, bool]] = deque()
        self._on = False
        self._readers: dict[int, PesReader] = {}
        self._open_readers()
        self._since, self._since_s = position, time_s
        self._flowing_s: float | None = None
        self._upstream_s: float | None = None
        self._scrambled_at = -1
        self._clear = False

    @property
    def comes_annotated(self) -> bool:
        return self._upstream_s is not None

    def is_on_at(self, position: int) -> bool:
        """Whether the output is annotated at this packet. Ask in rising order."""
        while self._switches and self._switches[0][0] <= position:
            self._on = self._switches.popleft()[1]
        return self._on

    def follow(self, pmt: Pmt, essence: Essence) -> None:
        old = self.essence
        if (old.leading_pid, old.video_codec) != (essence.leading_pid, essence.video_codec):
            self._end_run()
        self.pmt, self.essence = pmt, essence
        self._open_readers()

    def feed(self, batch: TimedPackets, pids: np.ndarray, position: int) -> None:
        self._watch_upstream(batch, pids, position)
        control = batch.packets[pids == self.essence.leading_pid, 3]
        if 2 * np.count_nonzero(control & 0x80) > np.count_nonzero(control & 0x10):
            self._scrambled_at = position + len(batch) - 1
        for reader in self._readers.values():
            reader.position = position
        if self._analyse({pid: r.feed(batch.packets) for pid, r in self._readers.items()}):
            self._flowing_s = batch.end_s
        elif self._flowing_s is not None and batch.end_s - self._flowing_s > _SILENCE_S:
            self._end_run()
        undecided = batch.end_s - self._since_s < _UPSTREAM_WAIT_S and self._klv_pids()
        if not undecided:
            self._begin()

    def end(self, position: int) -> None:
        self._end_run()
        self._begin()
        self._stop(position)
        self.end_position = position

    def close(self) -> None:
        if self.analysis:
            self.analysis.close()
            self._counts.dropped_s_frames += len(self.analysis.results)

    def _open_readers(self) -> None:
        pids = self.essence.leading_pid, self.essence.sound_pid
        self._readers = {p: self._readers.get(p) or PesReader(p) for p in pids if p is not None}

    def _klv_pids(self) -> list[int]:
        return [stream.pid for stream in self.pmt.streams if stream.may_be_klv]

    def _watch_upstream(self, batch: TimedPackets, pids: np.ndarray, position: int) -> None:
        """Stand back while an earlier head-end annotates the programme, and only that long."""
        for pid in self._klv_pids():
            if KEY in batch.packets[(pids == pid) & unit_starts(batch.packets)].tobytes():
                self._end_run()
                self._stop(position)
                self._upstream_s, self._clear = batch.end_s, False
        if self._upstream_s is not None and batch.end_s - self._upstream_s > _SILENCE_S:
            self._upstream_s, self._since = None, position

    def _begin(self) -> None:
        if self._clear and not self.annotating:
            self.annotating = True
            self._switches.append((self._since, True))

    def _stop(self, position: int) -> None:
        if self.annotating:
            self.annotating = False
            self._switches.append((position, False))

    def _analyse(self, units: dict[int, list[Pes]], last: bool = False) -> bool:
        """Send PES packets, by PID, for analysis. Returns whether any was of the leading stream."""
        leading_pid, video_codec, sound_pid, sound_codec = self.essence
        leading = [unit for unit in units[leading_pid] if unit.position > self._scrambled_at]
        if self.comes_annotated or (not leading and self._flowing_s is None):
            return False
        self._clear = True
        self.analysis = self.analysis or ProgrammeAnalysis(self._counts, self._live)
        sound = [] if sound_pid is None else units[sound_pid]
        if leading or sound or last:
            video, sound = (leading, sound) if video_codec else ([], leading)
            self.analysis.submit(CodedRun(video_codec, video, sound_codec, sound, last))
        return bool(leading)

    def _end_run(self) -> None:
        """Get the last S-frames out of the readers and the decoders."""
        if self._flowing_s is not None:
            self._analyse({pid: r.flush() for pid, r in self._readers.items()}, last=True)
        self._flowing_s = None
