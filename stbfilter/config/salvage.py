"""What can still be checked in a configuration that has faults."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stbfilter.config.document import Document
from stbfilter.config.example_folders import spelled_out
from stbfilter.config.names import tidy_name
from stbfilter.config.receiver import Config

_ROUNDS = 8  # leaving out a key can spoil what holds it, and so on up


class Salvage:
    """A configuration without its faulty parts. Raises UsageError if the file is not YAML."""

    def __init__(self, path: Path) -> None:
        data = Document(path).data
        self._data = data if isinstance(data, dict) else {}
        config = _sound_part(self._data, path.absolute().parent)
        filters, _, faults = spelled_out(config)
        self.config = config.model_copy(update={"filters": filters})
        self.faults = [fault for _, fault in faults]
        """Those that show only once the folders are read."""

    def names(self, section: str) -> list[str]:
        """What the file calls its channels or filters, faulty ones included."""
        items = self._data.get(section)
        return [
            tidy_name(str(item.get("name") or Path(str(_example(item))).stem))
            for item in (items if isinstance(items, list) else [items])
            if isinstance(item, dict)
        ]

    @property
    def has_playlists(self) -> bool:
        return "playlists" in self._data


def _example(item: dict[str, Any]) -> object:
    return item.get("image") or item.get("clip") or item.get("sound")


def _sound_part(data: dict[str, Any], folder: Path) -> Config:
    context = {"folder": folder, "from_file": True}
    data = json.loads(json.dumps(data))  # a copy in which no alias is shared
    for _ in range(_ROUNDS):
        try:
            return Config.model_validate(data, context=context)
        except ValidationError as invalid:
            faulty = [_holder(data, error["loc"]) for error in invalid.errors()]
            for holder, step in filter(None, faulty):
                holder[step] = None
            data = _without_none(data)
    return Config.model_validate({}, context=context)


def _holder(data: Any, place: tuple[int | str, ...]) -> tuple[Any, int | str] | None:
    """The innermost list or mapping along a place, and the key in it."""
    found = None
    for step in place:
        if isinstance(data, dict) and step == 0:
            continue  # a single item needs no brackets
        if not (step in data if isinstance(data, dict) else isinstance(data, list)):
            break
        if isinstance(data, list) and not isinstance(step, int):
            break
        found, data = (data, step), data[step]
    return found


def _without_none(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_none(value) for key, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_without_none(value) for value in data if value is not None]
    return data
