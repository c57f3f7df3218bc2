"""The head-end's work on a multiplex: packets in and, a while later, annotated packets out.

The wait lets each S-frame stand beside its picture, although it is known only after decoding.
"""

import logging
from collections import deque

import numpy as np

from stbfilter.headend.batch import Edit, TimedPackets
from stbfilter.headend.counts import HeadendCounts
from stbfilter.headend.placer import Placer
from stbfilter.headend.pmt import Carried, PmtWriter, Versions
from stbfilter.headend.programme import Essence, Intake, essence_of
from stbfilter.headend.track import MetadataTrack
from stbfilter.net.languages import language_codes
from stbfilter.ts.packet import PID_COUNT, Packetizer, pids, unit_starts
from stbfilter.ts.psi import Pmt
from stbfilter.ts.sections import PMT_TABLE, MalformedError, SectionReader, parse_section
from stbfilter.ts.tables import Tables

log = logging.getLogger(__name__)

MAX_PROGRAMMES = 128
MAX_HELD_PACKETS = 700_000  # 128 MiB
FIRST_METADATA_PID = 0x1D00  # clear of the ranges that ATSC and ISDB reserve at the top

_SLICE_S = 0.5


class Inserter:
    """Holds a multiplex back, follows its tables, and adds a metadata stream to each programme."""

    def __init__(self, counts: HeadendCounts, live: bool, language: str | None = None) -> None:
        self._counts, self._live = counts, live
        self._languages = language_codes(language) if language else frozenset()
        self._held: deque[TimedPackets] = deque()
        self._taken = self._released = 0  # positions: packets of the input so far
        self._tables = Tables()
        self._sections = SectionReader([], repeats=True)
        self._used_pids = np.zeros(PID_COUNT, np.bool_)
        self._listed_pids: set[int] = set()
        self._programmes: dict[int, Intake] = {}
        self._tracks: list[MetadataTrack] = []
        self._writers: list[PmtWriter] = []
        self._packetizers: dict[int, Packetizer] = {}
        self._versions = Versions()
        self._placer = Placer()
        self._full_pmts: set[int] = set()
        self._latest_s: float | None = None

    @property
    def analysed(self) -> bool:
        return all(t.programme.analysis.idle for t in self._tracks if t.programme.analysis)

    def feed(self, batch: TimedPackets) -> None:
        while len(batch):
            count = batch.row_after(batch.times_s[0] + _SLICE_S)
            piece, batch = batch[:count], batch[count:]
            start = 0
            for row in self._tables.feed(piece.packets):
                if row >= start:
                    self._take(piece[start : row + 1], tables_changed=True)
                else:  # a second table in the same packet
                    self._follow_tables()
                start = row + 1
            if start < count:
                self._take(piece[start:], tables_changed=False)
        self._choose_pids()
        programmes = self._programmes.values()
        self._counts.programmes = sum(p.annotating for p in programmes)
        self._counts.upstream_programmes = sum(p.comes_annotated for p in programmes)

    def end(self) -> None:
        """The input has ended."""
        for programme in self._programmes.values():
            programme.end(self._taken)
        self._choose_pids()
        self._programmes.clear()

    def wait(self) -> None:
        for track in self._tracks:
            if track.programme.analysis:
                track.programme.analysis.wait()

    def release(self, until_s: float, final: bool = False) -> TimedPackets | None:
        """The annotated packets that are due by then. `final` leaves no metadata behind."""
        due, held = [], self._taken - self._released
        while self._held:
            batch = self._held.popleft()
            count = len(batch) if held > MAX_HELD_PACKETS else batch.row_after(until_s)
            held -= count
            if count:
                due.append(batch[:count])
            if count < len(batch):
                self._held.appendleft(batch[count:])
                break
        return self._annotate(TimedPackets.join(due), final) if due else None

    def close(self) -> None:
        for track in self._tracks:
            track.programme.close()

    def _take(self, batch: TimedPackets, tables_changed: bool) -> None:
        position, batch_pids = self._taken, pids(batch.packets)
        self._used_pids[batch_pids] = True
        self._held.append(batch)
        self._placer.preview(batch)
        self._note_sections(batch, batch_pids)
        for programme in self._programmes.values():
            programme.feed(batch, batch_pids, position)
        self._taken += len(batch)
        self._counts.input_packets += len(batch)
        self._counts.stream_seconds += batch.end_s - (self._latest_s or float(batch.times_s[0]))
        self._latest_s = batch.end_s
        if tables_changed:
            self._follow_tables()

    def _note_sections(self, batch: TimedPackets, batch_pids: np.ndarray) -> None:
        writers = {w.pid: w for w in self._writers if w.end_position is None}
        rows = np.flatnonzero(unit_starts(batch.packets))
        starts = deque(zip(rows.tolist(), batch_pids[rows].tolist(), strict=True))
        for row, pid, data in [*self._sections.feed(batch.packets), (len(batch), -1, b"")]:
            while starts and starts[0][0] <= row:
                start_row, start_pid = starts.popleft()
                if start_pid in writers:
                    writers[start_pid].unit_position = self._taken + start_row
            if pid in writers and (first := writers[pid].unit_position) >= self._released:
                writers[pid].sections.append(Carried(first, self._taken + row, data))

    def _follow_tables(self) -> None:
        self._follow_pat()
        pmts = self._tables.pmts
        wanted = {
            n: found for n, pmt in pmts.items() if (found := essence_of(pmt, self._languages))
        }
        for number in self._programmes.keys() - wanted.keys():
            self._programmes.pop(number).end(self._taken - 1)
        for number, essence in wanted.items():
            if number in self._programmes:
                self._programmes[number].follow(pmts[number], essence)
            elif len(self._tracks) < MAX_PROGRAMMES:
                self._add(pmts[number], essence)
        for pmt in pmts.values():
            self._used_pids[list(pmt.pids)] = True
            self._listed_pids |= pmt.pids

    def _add(self, pmt: Pmt, essence: Essence) -> None:
        programme = Intake(pmt, essence, self._taken, self._latest_s or 0, self._counts, self._live)
        self._programmes[pmt.program] = programme
        self._tracks.append(MetadataTrack(programme, self._packetizers, self._counts))
        if essence.leading_pid not in self._listed_pids:  # its packets may precede its first PMT
            position = self._released
            for batch in self._held:
                programme.feed(batch, pids(batch.packets), position)
                position += len(batch)

    def _follow_pat(self) -> None:
        wanted = set(self._tables.pmt_pids.values())
        writers = {w.pid: w for w in self._writers if w.end_position is None}
        if wanted != writers.keys():
            for pid in writers.keys() - wanted:
                writers[pid].end_position = self._taken
            self._writers += [PmtWriter(pid, self._taken) for pid in wanted - writers.keys()]
            self._sections.listen(wanted)
            self._used_pids[list(wanted)] = True

    def _choose_pids(self) -> None:
        """Give each programme a PID that the input has never used, and move it if that changes."""
        programmes = [track.programme for track in self._tracks]
        for programme in programmes:
            if programme.metadata_pid is None or self._used_pids[programme.metadata_pid]:
                number = programme.pmt.program  # one that leaves and returns may have its PID again
                ours = {other.metadata_pid for other in programmes if other.pmt.program != number}
                order = (*range(FIRST_METADATA_PID, 0x1FC0), *range(0x40, FIRST_METADATA_PID))
                free = (pid for pid in order if not self._used_pids[pid] and pid not in ours)
                programme.metadata_pid = next(free, None)
                if programme.metadata_pid is None:  # damage has touched every PID by now
                    self._used_pids[:] = False
                    self._follow_tables()

    def _annotate(self, batch: TimedPackets, final: bool) -> TimedPackets:
        edit, batch_pids = Edit(batch, self._released), pids(batch.packets)
        self._released += len(batch)
        for writer in self._writers:
            writer.write(edit, batch_pids, self._rewrite, self._placer.has_room)
        self._placer.place(edit, [u for track in self._tracks for u in track.units(edit)], final)
        self._counts.replaced_nulls += edit.replaced
        self._counts.added_packets += len(edit.added)
        self._retire()
        return edit.result()

    def _rewrite(self, carried: Carried) -> bytes:
        section = parse_section(carried.data)
        if section is None or section.table_id != PMT_TABLE or not section.current:
            return carried.data
        after = carried.last + 1
        tracks = [t for t in self._tracks if t.programme.pmt.program == section.extension]
        listed = next((track for track in tracks if track.programme.is_on_at(after)), None)
        pid = listed.programme.metadata_pid if listed else None
        try:
            data = self._versions.rewrite(section, pid)
        except MalformedError:
            if section.extension not in self._full_pmts:
                log.warning("the PMT of programme %d is too full to annotate", section.extension)
            self._full_pmts.add(section.extension)
            data, pid = self._versions.rewrite(section, None), None
        for track in tracks:
            track.announce(pid if track is listed else None, after)
        return data or carried.data

    def _retire(self) -> None:
        self._writers = [w for w in self._writers if (w.end_position or np.inf) > self._released]
        for track in list(self._tracks):
            if (track.programme.end_position or np.inf) < self._released:
                self._tracks.remove(track)
                track.programme.close()
