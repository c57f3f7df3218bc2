"""Local analysis of a plain programme: coded video and sound out, S-frames back in."""

from collections.abc import Iterable
from itertools import islice
from math import inf

import numpy as np

from stbfilter.engine.coded import CodedRun, Described
from stbfilter.engine.programme import CodedPicture, Programme, Tracks
from stbfilter.metadata.annotator import Annotator
from stbfilter.ts.clock import PTS_HZ, pts_step
from stbfilter.ts.pes import Pes, PesReader

MAX_ROUND_PICTURES = 2000
"""About the most that a file should bring between two rounds."""
# A live channel that lags by more loses the oldest, and their time then counts as not watched.
_MAX_AWAITED_PICTURES = 4 * MAX_ROUND_PICTURES
_NEAR_S = 2.0  # a PES packet may hold several pictures, of which only the first has a stamp
_SOUND_LEAD_S = 2.0  # by which sound may be sent before its picture


class Readers:
    """Gathers the video and the sound from one entry on, for as long as the lead stream lasts."""

    def __init__(self, programme: Programme, entry: CodedPicture, reads_video: bool = True) -> None:
        self.tracks, self.position = entry.tracks, entry.position
        self.seen = entry.position
        """The position before which all pictures have been looked at."""
        self._ring, pid = programme.ring, entry.tracks.video_pid
        self._video = PesReader(pid, entry.position) if pid is not None and reads_video else None
        self._sound: PesReader | None = None
        self._sounds: list[Pes] = []
        self.follow_sound(entry.tracks)
        if pid is not None and self._sound:
            earlier = programme.entry_for(entry.time_s, _SOUND_LEAD_S) or entry
            self._sounds = self._sound.feed(self._ring.read(earlier.position, entry.position))

    def follow_sound(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self._sound = PesReader(tracks.sound.pid) if tracks.sound else None

    def read(self, end: int, last: bool, descriptors: frozenset[str]) -> CodedRun:
        packets, self.position = self._ring.read(self.position, end), max(end, self.position)
        video: list[Pes] = []
        sound, self._sounds = self._sounds, []
        for reader, units in ((self._video, video), (self._sound, sound)):
            if reader:
                reader.position = self.position - len(packets)
                units += reader.feed(packets) + (reader.flush() if last else [])
        sound_codec = self.tracks.sound.codec if self.tracks.sound else None
        return CodedRun(self.tracks.video_codec, video, sound_codec, sound, last, descriptors)


class LocalAnalysis:
    """Hands out a programme in runs, and remembers when each picture in them is shown."""

    def __init__(self, programme: Programme) -> None:
        self._programme = programme
        self._annotator: Annotator | None = None
        self._readers: Readers | None = None
        self._awaited: dict[int, CodedPicture] = {}  # by position, oldest first

    @property
    def is_running(self) -> bool:
        return self._readers is not None

    def start(self, from_s: float, position: int = 0) -> None:
        """Go back to the entry before `from_s`, but not before `position`."""
        entry = self._programme.entry_before(from_s, position)
        self._readers = self._open(entry) if entry else None

    def abandon(self) -> None:
        self._readers = None

    def read(self, last: bool, descriptors: frozenset[str]) -> list[CodedRun]:
        """All that has come since the last call: a run for each choice of streams."""
        runs = []
        while (readers := self._readers) and (change := self._next_change(readers)):
            is_new_lead = change.tracks.lead != readers.tracks.lead
            runs.append(self._run(readers, change.position, is_new_lead, descriptors))
            if is_new_lead:
                self.start(-inf, change.position)
            else:
                readers.follow_sound(change.tracks)
        if readers:
            runs.append(self._run(readers, self._programme.ring.end, last, descriptors))
        if last:
            self._readers = None
        for position in list(
            islice(self._awaited, max(len(self._awaited) - _MAX_AWAITED_PICTURES, 0))
        ):
            del self._awaited[position]
        return [run for run in runs if run.video or run.sound or run.last]

    def frames(self, analysed: Iterable[Described]) -> list[np.ndarray]:
        """Put descriptions on the timeline, each by the PES packet in which it began."""
        annotator = self._annotator = self._annotator or Annotator()
        frames = []
        for pts, description, present, position in analysed:
            picture = self._awaited.get(position)
            if picture and abs(step_s := pts_step(picture.pts, pts) / PTS_HZ) <= _NEAR_S:
                frames.append(annotator.sframe(description, picture.time_s + step_s, present))
        return frames

    def forget_before(self, time_s: float) -> None:
        while (oldest := next(iter(self._awaited.values()), None)) and oldest.time_s < time_s:
            del self._awaited[oldest.position]

    def _open(self, entry: CodedPicture) -> Readers:
        return Readers(self._programme, entry)

    def _run(self, readers: Readers, end: int, last: bool, descriptors: frozenset[str]) -> CodedRun:
        return readers.read(end, last, descriptors)

    def _next_change(self, readers: Readers) -> CodedPicture | None:
        """Await the pictures up to the first that has other streams, and give that."""
        programme, tracks = self._programme, readers.tracks
        for picture in programme.pictures[programme.index_at(readers.seen) :]:
            readers.seen = picture.position
            other = picture.tracks
            if other is not tracks and (other.lead, other.sound) != (tracks.lead, tracks.sound):
                return picture
            self._awaited[picture.position] = picture
        return None
