"""Made-up broadcasts for the engine: real tables, stamps and metadata around dummy pictures.

A scene is a number. Its S-frames all have the same random description.
"""

from functools import cache

import numpy as np

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.engine.coded import Described
from stbfilter.engine.cuts import CutPolicy
from stbfilter.engine.examples import PictureExample, PictureFilter
from stbfilter.engine.filterset import FilterSet
from stbfilter.engine.matcher import Matcher
from stbfilter.engine.multiplex import Multiplex
from stbfilter.engine.reception import Delivery
from stbfilter.filtering.measure import preset
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import ALL_PRESENT, PRESENT
from stbfilter.ts.clock import PTS_HZ, PTS_WRAP, Timeline
from stbfilter.ts.packet import Packetizer, as_packets
from stbfilter.ts.pes import METADATA_STREAM_ID, PesReader, build_cell, build_pes
from stbfilter.ts.psi import H264, HEVC, KLV_REGISTRATION, Pmt, Stream, build_pat, build_pmt

FPS = 5
PERIOD = PTS_HZ // FPS
KEY_PICTURE = b"\0\0\0\1\x67\x42\0\x1e\0\0\1\x68\xce\0\0\1\x65\x88\x80"
OTHER_PICTURE = b"\0\0\0\1\x41\x9a\x20"
UTC = 1_800_000_000.0


@cache
def description(scene):
    record = np.zeros(1, DESCRIPTION)
    record["layout"] = np.random.default_rng(scene).integers(96, 161, record["layout"].shape)
    return record[0]


def filters_for(*scenes):
    """Each filter is named by its scene's number."""
    examples = {str(n): PictureExample(np.array([description(n)], DESCRIPTION)) for n in scenes}
    return FilterSet(PictureFilter(name, each, preset("copy")) for name, each in examples.items())


class Broadcast:
    """One programme. Change its attributes between calls to change what it sends."""

    def __init__(self, program=1, pid=0x100, pts=PTS_HZ, annotated=True):
        self.program, self.pid, self.pts, self.annotated = program, pid, pts, annotated
        self.pat = {program: 0x1000 + program}
        self.has_tables = self.has_video = self.sends_metadata = True
        self.is_scrambled = self.in_cells = self.is_radio = False
        self.video_type, self.sound_type = H264, 0x03
        self.lag = 2
        """Pictures by which the metadata trails."""
        self.gop = FPS
        self._annotator, self._late, self._count, self._packetizers = Annotator(), [], 0, {}

    @property
    def pmt(self):
        streams = [Stream(self.video_type, self.pid), Stream(self.sound_type, self.pid + 1)]
        del streams[: self.is_radio]
        if self.annotated:
            streams.append(Stream(0x15 if self.in_cells else 0x06, self.pid + 2, KLV_REGISTRATION))
        return Pmt(self.program, self.pid, tuple(streams))

    def section(self, pid, data):
        return self._packetizer(pid).sections(data)

    def pictures(self, *parts):
        """The bytes that go with each picture of (scene, seconds) parts."""
        return [self._picture(scene) for scene, s in parts for _ in range(round(s * FPS))]

    def _packetizer(self, pid):
        return self._packetizers.setdefault(pid, Packetizer(pid))

    def _picture(self, scene):
        data = b""
        if self.has_tables:
            data += self.section(0, build_pat(self.pat))
            data += self.section(self.pat[self.program], build_pmt(self.pmt))
        heard = b"\xff\xfd" * 149 + bytes([0, scene])
        sound = self._packetizer(self.pid + 1).pes(build_pes(0xC0, heard, self.pts))
        head = OTHER_PICTURE if self._count % self.gop else KEY_PICTURE
        if self.video_type == HEVC:
            head = b"\0\0\1\x02\1" if self._count % self.gop else b"\0\0\1\x42\1\0\0\1\x26\1"
        coded = head + b"\xaa" * 300 + bytes([scene])
        video = bytearray(self._packetizer(self.pid).pes(build_pes(0xE0, coded, self.pts)))
        if self.is_scrambled:
            video[3::188] = bytes(byte | 0x80 for byte in video[3::188])
        # The sound straddles the start of the picture.
        data += sound[:188] + (video if self.has_video and not self.is_radio else b"") + sound[188:]
        if self.annotated and self.sends_metadata:
            present = PRESENT["sound"] if self.is_radio else ALL_PRESENT
            item = self._annotator.annotate(description(scene), present)
            item = build_cell(item, self._count) if self.in_cells else item
            self._late.append(build_pes(METADATA_STREAM_ID, item, self.pts))
        while len(self._late) > (self.lag if self.sends_metadata else 0):
            data += self._packetizer(self.pid + 2).pes(self._late.pop(0))
        self.pts, self._count = (self.pts + PERIOD) % PTS_WRAP, self._count + 1
        return data


class Receiver:
    """Plays pictures to an engine in real time by a made-up clock, and keeps what comes out."""

    def __init__(
        self, *scenes, programs=(None,), delivery=Delivery.DATAGRAMS, analyse=True, policy=None
    ):
        self.multiplex = Multiplex(delivery=delivery)
        filters = filters_for(*scenes)
        self.channels = [self.multiplex.follow(Matcher(filters), number) for number in programs]
        self.channel = self.channels[0]
        for channel in self.channels:
            channel.allow_analysis(analyse)
            channel.record_by(policy or CutPolicy())
        self.now_s, self.wall_offset_s = 0.0, UTC
        self.reports, self.files, self.closed, self.analysed = [], {}, [], 0
        self.stretches, self.states, self.looks = [], set(), []

    def play(self, pictures):
        for index, data in enumerate(pictures):
            self.multiplex.feed_bytes(data, self.now_s)
            if index % 2:
                self.collect()
            self.now_s += 1 / FPS

    def wait(self, seconds):
        self.play([b""] * round(seconds * FPS))

    def collect(self):
        for channel, update in self.multiplex.collect(self.now_s, self.now_s + self.wall_offset_s):
            self.take(channel, update)
            self.states.add(channel.state)

    def stop(self):
        for channel in self.channels:
            self.take(channel, self.multiplex.unfollow(channel))

    def take(self, channel, update):
        self.reports += [placed for placed in update.airings if placed.airing.final]
        self.stretches += update.watched
        for piece in update.pieces:
            key = self.channels.index(channel), piece.cut.key
            assert key not in self.closed
            self.files[key] = self.files.get(key, b"") + piece.data
            self.closed += [key] * piece.last
        for cut in update.unwanted:
            self.files.pop((self.channels.index(channel), cut.key), None)
        self.looks += update.looks
        for run in update.coded:
            units = run.video if run.video_codec else run.sound
            self.analysed += len(units)
            present = ALL_PRESENT if run.video_codec else PRESENT["sound"]
            channel.feed_analysis(
                Described(unit.pts, description(unit.payload[-1]), present, unit.position)
                for unit in units
                if unit.payload and unit.pts is not None
            )

    @property
    def watched(self):
        """(start, end) on the timeline, of each unbroken stretch."""
        spans = []
        for start_s, end_s, _ in self.stretches:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start_s else start_s, end_s))
        return [(round(start_s, 1), round(end_s, 1)) for start_s, end_s in spans]

    @property
    def events(self):
        """(filter, first S-frame's time, last S-frame's time)."""
        airings = (report.airing for report in self.reports)
        return [
            (s.filter, round(s.start_s * FPS + 0.49) / FPS, round(s.end_s * FPS - 0.49) / FPS)
            for s in airings
        ]


def scene_at(receiver, placed):
    """What a player shows 0.2 s into an airing, going by its file's stamps alone."""
    reader, timeline = PesReader(0x100), Timeline()
    units = reader.feed(as_packets(receiver.files[0, placed.cut.key])) + reader.flush()
    shown = [(timeline.advance(unit.pts, unit.dts), unit.payload[-1]) for unit in units]
    return next(scene for time_s, scene in shown if time_s >= placed.offset_s + 0.05)
