"""Video PES payloads cut into coded pictures, however the multiplexer packed them."""

from collections import deque

import av

MAX_UNIT_BYTES = 16 << 20

_START_CODE_BYTES = 4


class UnitCutter:
    """Gives each coded picture the PTS of its PES, if it is the first to start there (2.4.3.7)."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._restart()

    def _restart(self) -> None:
        self._parser = av.CodecContext.create(self._codec, "r")
        self._fed_bytes = self._cut_bytes = 0
        # Where each stamped PES starts and ends in the elementary stream, and its PTS.
        self._stamps: deque[tuple[int, int, int]] = deque(maxlen=1024)

    def feed(self, payload: bytes, pts: int | None) -> list[av.Packet]:
        """The pictures that are now known to be whole."""
        if not payload:
            return []
        if self._fed_bytes - self._cut_bytes > MAX_UNIT_BYTES:
            self._restart()  # this is not video, and the parser would keep all of it
        start, self._fed_bytes = self._fed_bytes, self._fed_bytes + len(payload)
        if pts is not None:
            self._stamps.append((start, self._fed_bytes, pts))
        return self._cut(payload)

    def flush(self) -> list[av.Packet]:
        units = self._cut(None)
        self._restart()
        return units

    def _cut(self, payload: bytes | None) -> list[av.Packet]:
        try:
            units = self._parser.parse(payload)
        except av.FFmpegError:
            self._restart()
            return []
        for unit in units:
            # The parser may count a zero that ends one PES as part of the next start code.
            position = self._cut_bytes + _START_CODE_BYTES - 1
            while self._stamps and self._stamps[0][1] <= position:
                self._stamps.popleft()
            stamped = self._stamps and self._stamps[0][0] <= position
            unit.pts = self._stamps.popleft()[2] if stamped else None
            self._cut_bytes += unit.size
        return units
