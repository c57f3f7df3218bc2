"""One programme on its way in: whether it is to be annotated, and its video sent for analysis."""

from collections import deque

import numpy as np

from stbfilter.headend.analysis import Analysis
from stbfilter.headend.batch import Batch
from stbfilter.headend.counts import Counts
from stbfilter.media.sampler import CODECS
from stbfilter.metadata.wire import KEY
from stbfilter.ts.packet import unit_starts
from stbfilter.ts.pes import Pes, PesReader
from stbfilter.ts.psi import Pmt, Stream

_UPSTREAM_WAIT_S = 2  # for a listed KLV stream to show whether it is ours
_SILENCE_S = 5  # after which video, or an earlier head-end's metadata, is taken to have stopped


def video_of(pmt: Pmt) -> Stream | None:
    return next((stream for stream in pmt.streams if stream.stream_type in CODECS), None)


class Programme:
    """The output runs behind the input, so each decision is noted with the packet it dates from."""

    def __init__(self, pmt: Pmt, position: int, time_s: float, counts: Counts, live: bool) -> None:
        self.pmt = pmt
        self.metadata_pid: int | None = None
        self.analysis: Analysis | None = None
        self.annotating = False
        self.end_position: int | None = None
        self._counts, self._live = counts, live
        self._switches: deque[tuple[int, bool]] = deque()
        self._on = False
        self._reader = PesReader(self.video.pid)
        self._since, self._since_s = position, time_s
        self._video_s: float | None = None
        self._upstream_s: float | None = None
        self._scrambled_at = -1
        self._clear = False

    @property
    def video(self) -> Stream:
        video = video_of(self.pmt)
        assert video is not None
        return video

    @property
    def comes_annotated(self) -> bool:
        return self._upstream_s is not None

    def is_on_at(self, position: int) -> bool:
        """Whether the output is annotated at this packet. Ask in rising order."""
        while self._switches and self._switches[0][0] <= position:
            self._on = self._switches.popleft()[1]
        return self._on

    def follow(self, pmt: Pmt) -> None:
        old, new = self.video, video_of(pmt)
        if new and (old.pid, old.stream_type) != (new.pid, new.stream_type):
            self._end_video()
            self._reader = PesReader(new.pid)
        self.pmt = pmt

    def feed(self, batch: Batch, pids: np.ndarray, position: int) -> None:
        self._reader.position = position
        self._watch_upstream(batch, pids, position)
        control = batch.packets[pids == self._reader.pid, 3]
        if 2 * np.count_nonzero(control & 0x80) > np.count_nonzero(control & 0x10):
            self._scrambled_at = position + len(batch) - 1
        if self._analyse(self._reader.feed(batch.packets)):
            self._video_s = batch.end_s
        elif self._video_s is not None and batch.end_s - self._video_s > _SILENCE_S:
            self._end_video()
        undecided = batch.end_s - self._since_s < _UPSTREAM_WAIT_S and self._klv_pids()
        if not undecided:
            self._begin()

    def end(self, position: int) -> None:
        self._end_video()
        self._begin()
        self._stop(position)
        self.end_position = position

    def close(self) -> None:
        if self.analysis:
            self.analysis.close()
            self._counts.dropped_s_frames += len(self.analysis.results)

    def _klv_pids(self) -> list[int]:
        return [stream.pid for stream in self.pmt.streams if stream.may_be_klv]

    def _watch_upstream(self, batch: Batch, pids: np.ndarray, position: int) -> None:
        """Stand back while an earlier head-end annotates the programme, and only that long."""
        for pid in self._klv_pids():
            if KEY in batch.packets[(pids == pid) & unit_starts(batch.packets)].tobytes():
                self._end_video()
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

    def _analyse(self, units: list[Pes]) -> bool:
        units = [unit for unit in units if unit.position > self._scrambled_at]
        if not units or self.comes_annotated:
            return False
        self._clear = True
        self.analysis = self.analysis or Analysis(self._counts, self._live)
        self.analysis.submit(self.video.stream_type, units)
        return True

    def _end_video(self) -> None:
        """Get the last pictures out of the reader and the decoder."""
        if self.analysis and self._video_s is not None:
            self._analyse(self._reader.flush())
            self.analysis.submit(self.video.stream_type, [], ends=True)
        self._video_s = None
