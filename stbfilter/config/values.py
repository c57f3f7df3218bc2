"""Types for values as people write them: 30m, 2 GB, ~/clips, 127.0.0.1:8080."""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name

_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_SECONDS = {
    spelling: seconds
    for spellings, seconds in [
        ("ms millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 7 * 86400),
        ("month months", 31 * 86400),
        ("y year years", 366 * 86400),
    ]
    for spelling in spellings.split()
}
_MAX_QUANTITY_LENGTH = 60


def parse_duration_s(value: Any) -> Any:
    """A bare number is seconds."""
    if not isinstance(value, str):
        return value
    text = "".join(value.lower().split())
    if len(text) <= _MAX_QUANTITY_LENGTH:
        if re.fullmatch(_NUMBER, text):
            return float(text)
        if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", text):
            return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
        parts = re.findall(rf"({_NUMBER})([a-z]+)", text)
        if parts and "".join(map("".join, parts)) == text and all(u in _SECONDS for _, u in parts):
            return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    raise ValueError("expected a length of time, such as 10s, 30m, 1h30m or 14 days")


def parse_size_bytes(value: Any) -> Any:
    """A unit is required: a bare 500, taken as bytes, would delete every recording."""
    if not isinstance(value, str) or value == "0":
        return value
    text = "".join(value.lower().split())
    size = re.fullmatch(rf"({_NUMBER})(?:([kmgt])(i?)b?|b)", text)
    if not size or len(text) > _MAX_QUANTITY_LENGTH:
        raise ValueError("expected a size with its unit, such as 500 MB, 1.5 GB or 2 TiB")
    power = " kmgt".index(size[2] or " ")
    return round(float(size[1]) * (1024 if size[3] else 1000) ** power)


def parse_time_of_day_s(value: Any) -> int:
    if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip()):
        return int(clock[1]) * 3600 + int(clock[2]) * 60
    raise ValueError("expected a time of day from 00:00 to 23:59, such as 06:00")


def split_listen(text: str) -> tuple[str, int]:
    """The host and port of a listening address. A bare port is on loopback."""
    try:
        parts = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text}")
        if parts.port is not None and not parts.path:
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise ValueError("expected a host and a port, such as 127.0.0.1:8080 or '[::1]:8080'")


def _listen(text: str) -> str:
    split_listen(text)
    return text


def _name(text: str) -> str:
    if name := tidy_name(text):
        return name
    raise ValueError("a name cannot be empty")


def locate(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    try:
        parts = ((info.context or {}).get("folder", Path()) / path.expanduser()).parts
    except RuntimeError:
        raise ValueError(f"the home folder {path.parts[0]} is unknown; give a full path") from None
    # Paths are stored and shown, so each .. is worked out. Links after the last one stay.
    cut = max((index + 1 for index, part in enumerate(parts) if part == ".."), default=0)
    return Path(os.path.realpath(Path(*parts[:cut])) if cut else "", *parts[cut:])


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _folded(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _whole_number(value: Any) -> Any:
    hexadecimal = isinstance(value, str) and re.fullmatch(r"0[xX][0-9a-fA-F]+", value)
    return int(value, 16) if hexadecimal else value


OneOrMany = BeforeValidator(_listed)
"""Annotates a tuple: a single item needs no brackets."""
AnyCase = BeforeValidator(_folded)
"""Annotates a Literal of lower-case words."""

Seconds = Annotated[float, Field(ge=0), BeforeValidator(parse_duration_s)]
TimeOfDay = Annotated[int, BeforeValidator(parse_time_of_day_s)]
"""Seconds after midnight, by the clock on the wall."""
Bytes = Annotated[int, Field(ge=0), BeforeValidator(parse_size_bytes)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], Field(min_length=1), OneOrMany]
Listen = Annotated[str, AfterValidator(_listen)]
ProgramNumber = Annotated[int, Field(ge=1, le=0xFFFF), BeforeValidator(_whole_number)]
FilePath = Annotated[Path, AfterValidator(locate)]
"""Starts at the configuration file's folder, or at ~."""
