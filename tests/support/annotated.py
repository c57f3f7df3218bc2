"""A slow, plain reading of a transport stream, to judge the head-end's output by."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from stbfilter.metadata import wire
from stbfilter.ts.psi import parse_pat, parse_pmt
from stbfilter.ts.sections import parse_section

NULL = 0x1FFF


def pid_of(packet):
    return (packet[1] & 0x1F) << 8 | packet[2]


def payload_of(packet):
    return packet[5 + packet[4] if packet[3] & 0x20 else 4 :] if packet[3] & 0x10 else b""


def pts_of(pes):
    a, b, c, d, e = pes[9:14]
    return (a >> 1 & 7) << 30 | b << 22 | c >> 1 << 15 | d << 7 | e >> 1


def split(data, size=188):
    return [data[at : at + size] for at in range(0, len(data) - size + 1, size)]


class Stream:
    def __init__(self, data, size=188):
        self.rows = split(data, size)
        self.packets = [row[4:] if size == 192 else row[:188] for row in self.rows]
        self.by_pid = defaultdict(list)
        for index, packet in enumerate(self.packets):
            self.by_pid[pid_of(packet)].append(index)

    def units(self, pid):
        """The index of each packet that starts a unit, and the payload up to the next."""
        units = []
        for index in self.by_pid.get(pid, []):
            if self.packets[index][1] & 0x40:
                units.append([index, b""])
            if units:
                units[-1][1] += payload_of(self.packets[index])
        return units

    def sections(self, pid):
        """Each whole section, or None where the CRC is wrong."""
        found, units = [], [unit for _, unit in self.units(pid) if unit]
        for unit, following in pairwise([*units, b"\0"]):
            data = unit[1 + unit[0] :] + following[1 : 1 + following[0]]
            while len(data) > 3 and data[0] != 0xFF:
                length = 3 + (int.from_bytes(data[1:3]) & 0xFFF)
                found += [parse_section(data[:length])] if length <= len(data) else []
                data = data[length:]
        return found

    @cached_property
    def pmt_pids(self):
        return {pid for pat in self.sections(0) if pat for pid in parse_pat(pat).values()}

    @cached_property
    def pmts(self):
        """Every repetition, by programme."""
        found = defaultdict(list)
        for section in (s for pid in sorted(self.pmt_pids) for s in self.sections(pid)):
            if section and section.table_id == 2:
                found[section.extension].append(parse_pmt(section))
        return found

    @cached_property
    def metadata_pids(self):
        return {pid_of(packet) for packet in self.packets if wire.KEY in packet}

    def items(self, pid=None):
        """The packet index, PTS and KLV item of each unit of a metadata stream."""
        (pid,) = [pid] if pid else self.metadata_pids
        return [(index, pts_of(pes), pes[9 + pes[8] :]) for index, pes in self.units(pid)]

    def s_frames(self, pid=None):
        """Their `time_s` is the PTS."""
        _, stamps, items = zip(*self.items(pid), strict=True)
        decoded = wire.decode(items, stamps)
        assert decoded.corrupt == decoded.unsupported == 0
        return decoded.frames

    def rows_without(self, pids):
        return [
            row for row, p in zip(self.rows, self.packets, strict=True) if pid_of(p) not in pids
        ]

    def pcrs(self):
        return [
            (index, (int.from_bytes(p[6:12]) >> 15) * 300 + (int.from_bytes(p[10:12]) & 0x1FF))
            for index, p in enumerate(self.packets)
            if p[3] & 0x20 and p[4] >= 7 and p[5] & 0x10
        ]

    def continuity_errors(self):
        errors = 0
        for pid in self.by_pid.keys() - {NULL}:
            controls = [self.packets[index][3] for index in self.by_pid[pid]]
            errors += sum((b - a) % 16 != b >> 4 & 1 for a, b in pairwise(controls))
        return errors


def assert_only_annotated(before, after):
    """Nothing but PMTs and null packets has changed, and each PMT only by our entry."""
    ours = after.metadata_pids - before.metadata_pids
    changing = {NULL, *before.pmt_pids}
    assert after.rows_without(changing | ours) == before.rows_without(changing)
    assert after.continuity_errors() == before.continuity_errors()
    assert after.pmts.keys() == before.pmts.keys()
    listed = set()
    for number, pmts in after.pmts.items():
        assert len(pmts) == len(before.pmts[number])
        for old, new in zip(before.pmts[number], pmts, strict=True):
            assert (new.pcr_pid, new.descriptors) == (old.pcr_pid, old.descriptors)
            assert new.streams[: len(old.streams)] == old.streams
            assert len(new.streams) - len(old.streams) <= 1
            listed |= new.pids - old.pids
    assert listed >= ours
