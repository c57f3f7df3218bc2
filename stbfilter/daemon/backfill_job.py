"""What a worker does for a search of the history. It holds the filters between jobs."""

import contextlib
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stbfilter.engine.examples import Filter
from stbfilter.history.folder import History
from stbfilter.history.search import Finding, Searcher, need_of
from stbfilter.history.spans import Need, Span, held

_LOWEST_PRIORITY = 19

_filters: dict[str, Filter] = {}


class Searched(NamedTuple):
    """The outcome for one channel and one stretch of time."""

    findings: list[Finding]
    spans: dict[Need, list[Span]]


def learn(filters: Sequence[Filter]) -> None:
    with contextlib.suppress(PermissionError):  # a service's system call filter may forbid it
        os.setpriority(os.PRIO_PROCESS, 0, _LOWEST_PRIORITY)
    _filters.update((each.name, each) for each in filters)


def search(folder: Path, names: tuple[str, ...], channel: str, within: Span) -> Searched:
    history, needs = History(folder), {need_of(_filters[name]) for name in names}
    findings = _searcher(names).find(history, channel, within)
    # Asked afterwards, so that nothing counts as searched that was deleted meanwhile.
    return Searched(findings, {n: held(history, channel, within, n, verify=True) for n in needs})


@lru_cache(maxsize=1)
def _searcher(names: tuple[str, ...]) -> Searcher:
    rivals = [_filters[name] for name in sorted(_filters.keys() - names)]
    return Searcher([_filters[name] for name in names], rivals)
