"""Which filters have which tags.

A filter's present tags hold for all its events, old ones too. One that is gone keeps its last
tags, so that a campaign's counts outlast its examples.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stbfilter.atomic import whole_file
from stbfilter.config.filters import FilterConfig
from stbfilter.config.names import folded_name

TAGS_FILE = "filter-tags.json"

Tagged = dict[str, tuple[str, ...]]
"""The names of the filters that have each tag."""


def tagged_filters(state_dir: Path, present: Iterable[FilterConfig]) -> Tagged:
    """Tags that differ only in case or spaces are one."""
    spellings: dict[str, str] = {}
    names: dict[str, set[str]] = defaultdict(set)
    for name, tags in sorted(_updated(_recall(state_dir), present).items()):
        for tag in tags:
            names[spellings.setdefault(folded_name(tag), tag)].add(name)
    return {tag: tuple(sorted(names[tag])) for tag in sorted(names)}


def remember_tags(state_dir: Path, present: Iterable[FilterConfig]) -> None:
    before = _recall(state_dir)
    if (after := _updated(before, present)) != before:
        # A full disk has an alarm of its own, and the next change tries again.
        with suppress(OSError), whole_file(state_dir / TAGS_FILE) as stored:
            stored.write(json.dumps(after).encode())


def _updated(memory: dict[str, list[str]], present: Iterable[FilterConfig]) -> dict[str, list[str]]:
    merged = memory | {one.name: list(one.tags) for one in present}
    return {name: tags for name, tags in merged.items() if tags}


def _recall(state_dir: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((state_dir / TAGS_FILE).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}
