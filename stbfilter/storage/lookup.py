"""From names as people type them to the filters and channels that they mean."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Literal

from stbfilter.config.names import folded_name
from stbfilter.config.tags import Tagged
from stbfilter.errors import UsageError
from stbfilter.storage.database import distinct

NameKind = Literal["filter", "channel"]

_OFFERED = 3
_MOST_SUGGESTED = 20  # each search for similar names takes a while
_SPANS = {"filter": "filter_spans", "channel": "spans"}


def known_names(db: sqlite3.Connection, kind: NameKind, present: Iterable[str] = ()) -> set[str]:
    """Every name that was ever in use, and the `present` ones, which may not have been yet."""
    return {*present, *distinct(db, "events", kind), *distinct(db, _SPANS[kind], kind)}


def resolve(
    db: sqlite3.Connection, kind: NameKind, typed: Iterable[str], present: Collection[str] = ()
) -> tuple[str, ...]:
    """The names as they are stored, whatever their case and spaces. Raises UsageError."""
    names: list[str] = []
    known = None
    for text in typed:
        if text in present:
            names.append(text)
            continue
        known = known or known_names(db, kind, present)
        key = folded_name(text)
        meant = (
            [text] if text in known else sorted(name for name in known if folded_name(name) == key)
        )
        if not meant:
            raise UsageError(_unknown(kind, text, known))
        names += meant
    return tuple(dict.fromkeys(names))


def with_tags(tagged: Tagged, typed: Iterable[str]) -> Tagged:
    """Those of the tags that were typed. Raises UsageError."""
    spelled = {folded_name(tag): tag for tag in tagged}
    chosen = {}
    for text in typed:
        if not (tag := spelled.get(folded_name(text))):
            raise UsageError(_unknown("tag", text, tagged))
        chosen[tag] = tagged[tag]
    return chosen


def members(tagged: Tagged, among: Collection[str] = ()) -> tuple[str, ...]:
    """The filters with any of the tags. Raises UsageError, since none would select them all."""
    names = {name for group in tagged.values() for name in group}
    if not (names := names & set(among) if among else names):
        raise UsageError("none of those filters has such a tag; set `tags`, or choose others")
    return tuple(sorted(names))


class NameBook:
    """For looking up many names, each of which must mean one filter or channel."""

    def __init__(self, db: sqlite3.Connection, kind: NameKind) -> None:
        self._kind, self._known = kind, known_names(db, kind)
        self._faults: dict[str, str] = {}
        self._folded: dict[str, list[str]] = defaultdict(list)
        self._short: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._known):
            self._folded[folded_name(name)].append(name)
            if kind == "filter":  # one from a folder may have that folder's name before its own
                self._short[folded_name(name.rpartition("/")[2])].append(name)

    def one(self, text: str) -> str | None:
        meant = self._meant(text)
        return meant[0] if len(meant) == 1 else None

    def fault(self, text: str) -> str:
        """Why `one` found none."""
        if meant := self._meant(text):
            return f"'{text}' may be '{meant[0]}' or '{meant[1]}'; write the whole name"
        if text not in self._faults:
            offered = self._known if len(self._faults) < _MOST_SUGGESTED else ()
            self._faults[text] = _unknown(self._kind, text, offered)
        return self._faults[text]

    def _meant(self, text: str) -> list[str]:
        if text in self._known:
            return [text]
        key = folded_name(text)
        return self._folded.get(key) or self._short.get(key, [])


def near_names(text: str, known: Iterable[str], limit: int) -> list[str]:
    """Those that begin with the text, then those that hold it; failing both, similar ones."""
    key, folded = folded_name(text), {name: folded_name(name) for name in known}
    holding = [name for name in folded if key in folded[name]]
    if holding:
        return sorted(holding, key=lambda n: (not folded[n].startswith(key), folded[n]))[:limit]
    names = {plain: name for name, plain in folded.items()}
    return [names[plain] for plain in get_close_matches(key, names, limit)]


def _unknown(kind: str, text: str, known: Iterable[str]) -> str:
    near = " or ".join(f"'{name}'" for name in near_names(text, known, _OFFERED))
    remedy = f"did you mean {near}?" if near else "check its spelling"
    return f"there has never been a {kind} called '{text}'; {remedy}"
