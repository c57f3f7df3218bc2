"""Where a head-end channel reads and writes, as the command line or a file gives it."""

from dataclasses import dataclass, replace
from pathlib import Path

from stbfilter.errors import UsageError
from stbfilter.net.address import EXAMPLE, Address, HttpAddress, UdpAddress, parse_address
from stbfilter.net.languages import language_codes, stream_language

DEFAULT_DELAY_S = 1.0


@dataclass(frozen=True)
class Route:
    """One input and its output. None is a standard stream."""

    input: Address | Path | None
    output: UdpAddress | Path | None
    loop: bool = False
    delay_s: float = DEFAULT_DELAY_S
    input_interface: str | None = None
    output_interface: str | None = None
    ttl: int | None = None
    language: str | None = None
    """Of the sound to describe, in the three letters of ISO 639-2."""

    @classmethod
    def parse(
        cls,
        source: str | Address,
        output: str,
        loop: bool,
        folder: Path = Path(),
        language: str | None = None,
    ) -> Route:
        """Raises UsageError."""
        start = _parse_place(source, folder) if isinstance(source, str) else source
        end = _parse_place(output, folder)
        if isinstance(start, HttpAddress) and language:
            start = replace(start, languages=language_codes(language))
        if not (end is None or isinstance(end, UdpAddress | Path)):
            kind = output.partition(":")[0].upper()
            raise UsageError(f"the output cannot be {kind}; use a file, -, udp:// or rtp://")
        if isinstance(end, UdpAddress) and end.host.is_unspecified:
            raise UsageError(f"the output has no host; give one, as in {EXAMPLE}")
        if loop and not isinstance(start, Path):
            raise UsageError("only a file can be looped; name one as the input")
        if loop and isinstance(end, Path) and (end.is_file() or not end.exists()):
            raise UsageError("a loop would fill the disk; send it to udp://, rtp:// or -")
        if isinstance(start, UdpAddress) and isinstance(end, UdpAddress) and _feeds(end, start):
            raise UsageError("the output would come back as the input; use another group or port")
        return cls(start, end, loop, language=language and stream_language(language))

    def __str__(self) -> str:
        return f"{self.input or 'standard input'} to {self.output or 'standard output'}"


def _parse_place(text: str, folder: Path) -> Address | Path | None:
    if text == "-":
        return None
    if "://" in text:
        return parse_address(text)
    if text.lower().startswith(("udp:", "rtp:")) and not (folder / text).exists():
        raise UsageError(f"an address needs two slashes, as in {EXAMPLE}")
    return folder / (Path(text).expanduser() if text.startswith("~/") else text)


def _feeds(output: UdpAddress, source: UdpAddress) -> bool:
    if output.source and source.source and output.source != source.source:
        return False
    reaches_wildcard = source.host.is_unspecified and output.host.is_loopback
    return output.port == source.port and (output.host == source.host or reaches_wildcard)
