"""Searching a receiver's history, and adding old recordings to it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

lazy import numpy as np

from stbfilter.api.feedback import Feedback
from stbfilter.api.scanning import Paths, example_filters
from stbfilter.errors import StbfilterError, UsageError
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.engine.filterset import FilterSet
lazy from stbfilter.filtering.measure import Sensitivity
lazy from stbfilter.history import added
lazy from stbfilter.history.added import Addition
lazy from stbfilter.history.folder import History
lazy from stbfilter.history.search import Finding, Searcher, need_of
lazy from stbfilter.history.spans import held
lazy from stbfilter.media.kinds import Kind
lazy from stbfilter.scan.reading import read_file
lazy from stbfilter.storage.lookup import near_names

_CLOCK_SLACK_S = 60


class PastAiring(NamedTuple):
    """An airing in the history. Its fields mean what an event's do."""

    channel: str
    filter: str
    start: float
    """Unix time, as is `end`."""
    end: float
    score: float
    whole: bool | None
    coverage: float | None
    clip_start_s: float | None
    clip_end_s: float | None
    differs: tuple[str, ...]
    resembles: tuple[str, ...]
    unsettled: bool


class HistoryAnswer(NamedTuple):
    """No airing means nothing without the time that was searched."""

    airings: list[PastAiring]
    """In order of time, and then of channel."""
    searched_s: dict[str, float]
    """For each channel, how much of the period the history holds for every example."""


def search_history(
    config: str | os.PathLike[str],
    *,
    clips: Paths = (),
    images: Paths = (),
    sounds: Paths = (),
    channels: str | Iterable[str] = (),
    since: datetime | float | None = None,
    until: datetime | float | None = None,
    sensitivity: Sensitivity = "normal",
    independent: bool = False,
    feedback: Feedback | None = None,
) -> HistoryAnswer:
    """Search the history of the receiver with this configuration file. It may be running.

    No filter is added and no event is made. Raises StbfilterError.
    """
    feedback, history = feedback or Feedback(), History(_loaded(config).history_dir)
    names = _chosen([channels] if isinstance(channels, str) else channels, history.channels())
    within = _unix(since, -inf), _unix(until, inf)
    picture: dict[str, Any] = {"sensitivity": sensitivity}
    clip = picture | {"independent": independent}
    given: dict[Kind, Paths] = {"image": images, "clip": clips, "sound": sounds}
    filters = example_filters(given, {"image": picture, "clip": clip, "sound": clip}, feedback)
    searcher, needs = Searcher(filters), {need_of(each) for each in filters}
    answer = HistoryAnswer([], {})
    with feedback.progress("Searching", len(names)) as advance:
        for name in names if filters else ():
            answer.airings.extend(map(_past, searcher.find(history, name, within)))
            spans = (held(history, name, within, need) for need in needs)
            answer.searched_s[name] = min(sum(b - a for a, b in each) for each in spans)
            advance(1)
    answer.airings.sort(key=lambda each: (each.start, each.channel))
    return answer


def add_to_history(
    config: str | os.PathLike[str],
    recording: str | os.PathLike[str],
    *,
    channel: str,
    start: datetime | float,
    program: int | None = None,
    feedback: Feedback | None = None,
) -> Addition:
    """Add a file that began to air at `start`. The receiver then searches it with its filters.

    `program` chooses among the programmes of a transport stream. Raises StbfilterError.
    """
    settings, path, name = _loaded(config), Path(recording), tidy_name(channel)
    if not settings.history.enabled:
        raise UsageError(f"{config} turns the history off; turn it on to add a recording")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UsageError(f"a channel's name takes 1 to {MAX_NAME_LENGTH} characters")
    if settings.state_dir.exists() and settings.state_dir.stat().st_uid != os.geteuid():
        # The receiver could neither add to such files nor delete them.
        raise UsageError(f"run this as the user who owns {settings.state_dir}, as with sudo -u")
    history, start_utc = History(settings.history_dir), _unix(start, 0)
    known = {*history.channels(), *(each.name for each in settings.channels)}
    name = name if name in known else {n.casefold(): n for n in known}.get(name.casefold(), name)
    latest = time.time() + _CLOCK_SLACK_S
    if not 0 < start_utc < latest:
        raise UsageError("the start must lie between 1970 and now; check it and the time zone")
    with (feedback or Feedback()).progress("Describing", 1) as advance:
        addition = added.add(history, name, described(path, start_utc, program, advance), latest)
    if addition is None:
        which = "" if program is None else f" in programme {program}"
        raise StbfilterError(f"{path} has no pictures or sound to add{which}")
    return addition


def described(
    path: Path,
    start_utc: float,
    program: int | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Iterator[np.ndarray]:
    """A file's SFRAMEs, with all that the history keeps, timed in UTC."""
    numbers = set()
    for stretch in read_file(path, FilterSet(described=("layout", "sound")), advance=advance):
        if len(stretch.frames) and program in (None, stretch.number):
            numbers.add(stretch.number or 0)
            if program is None and len(numbers) > 1:
                listed = " and ".join(map(str, sorted(numbers)))
                raise UsageError(f"{path} holds programmes {listed}; choose one with --program")
            frames = stretch.frames.copy()
            frames["time_s"] += start_utc
            yield frames


def _loaded(path: str | os.PathLike[str]) -> Config:
    return load(Path(path), Config)


def _unix(moment: datetime | float | None, default: float) -> float:
    if moment is None:
        return default
    return moment.timestamp() if isinstance(moment, datetime) else moment


def _chosen(typed: Iterable[str], known: list[str]) -> list[str]:
    """A misspelt channel must not read as one on which nothing aired."""
    if not known:
        raise StbfilterError("the history is empty; let the receiver run, or add a recording")
    chosen = []
    for text in typed:
        if not (meant := [name for name in known if name.casefold() == text.casefold().strip()]):
            near = " or ".join(f"'{name}'" for name in near_names(text, known, 3))
            remedy = f"did you mean {near}?" if near else "check its spelling"
            raise UsageError(f"the history has no channel called '{text}'; {remedy}")
        chosen += meant
    return list(dict.fromkeys(chosen)) or known


def _past(finding: Finding) -> PastAiring:
    airing = finding.airing
    same = (getattr(airing, name) for name in PastAiring._fields[4:-1])
    place = finding.channel, airing.filter, airing.start_s, airing.end_s
    return PastAiring._make((*place, *same, finding.is_unsettled))
