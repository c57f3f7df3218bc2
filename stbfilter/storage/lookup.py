"""From names as people type them to the filters and channels that they mean."""

import sqlite3
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Literal

from stbfilter.config.names import tidy_name
from stbfilter.errors import UsageError
from stbfilter.storage.database import distinct

NameKind = Literal["filter", "channel"]

_OFFERED = 3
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
        key = _folded(text)
        meant = [text] if text in known else sorted(name for name in known if _folded(name) == key)
        if not meant:
            near = " or ".join(f"'{name}'" for name in near_names(text, known, _OFFERED))
            remedy = f"did you mean {near}?" if near else "check its spelling"
            raise UsageError(f"there has never been a {kind} called '{text}'; {remedy}")
        names += meant
    return tuple(dict.fromkeys(names))


def near_names(text: str, known: Iterable[str], limit: int) -> list[str]:
    """Those that begin with the text, then those that hold it; failing both, similar ones."""
    key, folded = _folded(text), {name: _folded(name) for name in known}
    holding = [name for name in folded if key in folded[name]]
    if holding:
        return sorted(holding, key=lambda n: (not folded[n].startswith(key), folded[n]))[:limit]
    names = {plain: name for name, plain in folded.items()}
    return [names[plain] for plain in get_close_matches(key, names, limit)]


def _folded(name: str) -> str:
    return tidy_name(name).replace(" ", "").casefold()
