"""YAML as plain data that remembers its lines.

Every scalar stays text and the model decides what it means, so a channel may be called No or 24.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from stbfilter.errors import UsageError

MAX_BYTES = 8_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000
"""Counted with aliases expanded."""

Place = Sequence[str | int]
"""The keys and list positions that lead to a value."""


class _Mapping(dict[str, Any]):
    """A YAML mapping, with the line of each key."""

    lines: dict[str | int, int]


class _Sequence(list[Any]):
    """A YAML list, with the line of each item."""

    lines: dict[str | int, int]


class Document:
    """One configuration file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        source = self._read()
        try:
            self.data = self._document(yaml.parse(source, Loader=yaml.CSafeLoader))
        except yaml.reader.ReaderError as error:
            line = source.count(b"\n", 0, error.position) + 1
            raise self._refuse(line, "this is not UTF-8 text; save the file as UTF-8") from None
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(source, error) from None

    def where(self, place: Place) -> str:
        """The file and the line of a value, or of as much of the way to it as exists."""
        value, line = self.data, 1
        for step in place:
            if step not in getattr(value, "lines", ()):
                break
            line, value = value.lines[step], value[step]
        return f"{self.path}, line {line}"

    def error(self, place: Place, message: str) -> UsageError:
        return UsageError(f"{self.where(place)}: {message}")

    def _refuse(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}: {message}")

    def _read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                source = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(
                f"cannot read the configuration file {self.path}: {error.strerror}"
            ) from None
        if len(source) > MAX_BYTES:
            raise UsageError(
                f"{self.path} is larger than {MAX_BYTES // 10**6} MB, the limit for a "
                "configuration file"
            )
        return source

    def _syntax_error(self, source: bytes, error: yaml.MarkedYAMLError) -> UsageError:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        text = b"".join(source.splitlines()[line - 1 : line])
        if text.lstrip(b" ").startswith(b"\t"):
            return self._refuse(line, "this line is indented with a tab; YAML needs spaces")
        if b"\xc2\xa0" in b"".join(source.splitlines()[max(line - 2, 0) : line]):
            return self._refuse(
                line, "this line or the one before has a no-break space; type a plain one"
            )
        if text.startswith(b"```"):
            return self._refuse(line, "``` is Markdown, not YAML; remove the line")
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f" {error.context} from line {begun}" if begun != line else ""
        return self._refuse(
            line,
            f"not valid YAML: {error.problem}{context}; check the indentation, and put "
            "'single quotes' around text that holds any of : # @ { } [ ] \\",
        )

    def _document(self, events: Iterator[Any]) -> Any:
        data = None
        for event in events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            value = self._value(next(events), events, 0)
            if value is not None and data is not None:
                raise self._refuse(_line(event), "a second document starts here; remove the ---")
            data = data if value is None else value
        return {} if data is None else data

    def _value(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._refuse(_line(event), f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._refuse(
                _line(event), "tags are not supported; put quotes around text that starts with !"
            )
        counted = self._values
        self._count(event, 1)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            absent = not event.style and event.value in ("", "~", "null")
            value = None if absent else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(events, depth + 1)
        else:
            value = self._mapping(events, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - counted
        return value

    def _alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor not in self._anchors:
            raise self._refuse(
                _line(event), "this alias has no anchor; put quotes around text that starts with *"
            )
        value, size = self._anchors[event.anchor]
        self._count(event, size)
        return value

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise self._refuse(
                _line(event), f"more than the limit of {MAX_VALUES:,} values, aliases included"
            )

    def _sequence(self, events: Iterator[Any], depth: int) -> _Sequence:
        items = _Sequence()
        items.lines = {}
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            if (value := self._value(event, events, depth)) is not None:
                items.lines[len(items)] = _line(event)
                items.append(value)
        return items

    def _mapping(self, events: Iterator[Any], depth: int) -> _Mapping:
        """A key with no value is left out, so that it takes its default."""
        mapping, seen = _Mapping(), dict[str, int]()
        mapping.lines = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            key, line = self._value(event, events, depth), _line(event)
            if not isinstance(key, str):
                raise self._refuse(line, "a key must be plain text")
            if key in seen:
                raise self._refuse(line, f"'{key}' is already set on line {seen[key]}; keep one")
            seen[key] = line
            value = self._value(start := next(events), events, depth)
            if value is None and key.endswith(("dir", "folder")) and _is_tilde(start):
                value = "~"  # YAML's null, but whoever writes it here means the home folder
            if key == "<<":
                self._merge(mapping, value, line)
            elif value is not None:
                mapping[key], mapping.lines[key] = value, line
        return mapping

    def _merge(self, mapping: _Mapping, value: Any, line: int) -> None:
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, _Mapping):
                raise self._refuse(line, "<< takes the alias of a group of keys")
            for key in other.keys() - mapping.keys():
                mapping[key], mapping.lines[key] = other[key], other.lines[key]


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_tilde(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and event.value == "~"
