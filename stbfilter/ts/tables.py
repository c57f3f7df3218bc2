"""What a multiplex says of itself at present."""

from collections.abc import Iterator

import numpy as np

from stbfilter.ts.psi import PAT_PID, Pmt, parse_pat, parse_pmt
from stbfilter.ts.sections import (
    EIT_TABLE,
    PAT_TABLE,
    PMT_TABLE,
    SDT_TABLE,
    MalformedError,
    Section,
    SectionReader,
    parse_section,
)
from stbfilter.ts.si import EIT_PID, SDT_PID, parse_present_title, parse_sdt

MAX_PROGRAMS = 1000
_FIXED_PIDS = (PAT_PID, SDT_PID, EIT_PID)


class Tables:
    """Follows the tables by their content, as versions often fail to change with it."""

    def __init__(self) -> None:
        self.stream_id = 1
        self.pmt_pids: dict[int, int] = {}
        """By programme number, in the PAT's order."""
        self.pmts: dict[int, Pmt] = {}
        self.names: dict[int, str] = {}
        self.titles: dict[int, str | None] = {}
        self.counts = {"crc_errors": 0, "malformed_tables": 0}
        self._pat_parts: dict[int, dict[int, int]] = {}
        self._reader = SectionReader(_FIXED_PIDS)

    def feed(self, packets: np.ndarray) -> Iterator[int]:
        """Yield the row of each packet that has just changed `pmt_pids` or `pmts`."""
        for row, pid, data in self._reader.feed(packets):
            section = parse_section(data)
            if section is None:
                self.counts["crc_errors"] += 1
                continue
            try:
                if section.current and self._take(pid, section):
                    yield row
            except MalformedError:
                self.counts["malformed_tables"] += 1

    def _take(self, pid: int, section: Section) -> bool:
        kind, number = (pid, section.table_id), section.extension
        if kind == (PAT_PID, PAT_TABLE):
            return self._take_pat(section)
        if kind == (self.pmt_pids.get(number), PMT_TABLE):
            before, self.pmts[number] = self.pmts.get(number), parse_pmt(section)
            return before != self.pmts[number]
        if kind == (SDT_PID, SDT_TABLE) and len(self.names) < MAX_PROGRAMS:
            self.names.update(parse_sdt(section))
        elif kind == (EIT_PID, EIT_TABLE) and len(self.titles) < MAX_PROGRAMS:
            self.titles[number] = parse_present_title(section)
        return False

    def _take_pat(self, section: Section) -> bool:
        self._pat_parts[section.number] = parse_pat(section)
        parts = (self._pat_parts.get(number, {}) for number in range(section.last_number + 1))
        pmt_pids = dict([entry for part in parts for entry in part.items()][:MAX_PROGRAMS])
        self.stream_id = section.extension
        if pmt_pids == self.pmt_pids:
            return False
        gone = self.pmt_pids.keys() - pmt_pids.keys()
        self.pmt_pids = pmt_pids
        for table in (self.pmts, self.names, self.titles):
            for number in gone:
                table.pop(number, None)
        self._reader.listen([*_FIXED_PIDS, *pmt_pids.values()])
        return True
