"""Discovery's work on the history, between the database's terms and the finder's.

None of it writes to the database: a process of low priority must never hold that up.
"""

import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stbfilter.atomic import whole_file
from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.errors import StbfilterError
from stbfilter.history.folder import History
from stbfilter.media.playback import cut_clip
from stbfilter.panel.jobs.video import as_recording
from stbfilter.repeats.catalogue import KnownMotif, MotifCatalogue, MotifNews
from stbfilter.repeats.motifs import REMEMBERED
from stbfilter.repeats.reel import MOMENT, Spell, ticks
from stbfilter.repeats.reels import RepeatTally
from stbfilter.repeats.survey import HistorySurvey
from stbfilter.storage import repeats
from stbfilter.storage.database import FILE_NAME, connect_to_read, explained
from stbfilter.storage.repeats import Findings, RepeatAiring

RECALL_S = 60 * 86400
"""Of all channels together, indexed again at a start. That is about what the index holds."""
QUICK_RECALL_S = 2 * 86400
TURN_S = 1.0  # of CPU


class Turn(NamedTuple):
    """What one turn of work gave, and what it cost."""

    findings: Findings
    is_caught_up: bool
    cpu_s: float


def take_turn(state_dir: Path, history_dir: Path, max_age_s: float, decided: Iterable[int]) -> Turn:
    """For a worker, which keeps its place from one turn to the next."""
    began_s = time.process_time()
    catalogue, work = _endless_work(state_dir, history_dir)
    for number in catalogue.motifs.keys() & decided:
        catalogue.motifs[number].is_kept = True
    studied: dict[str, float] = {}
    while (step := next(work)) is not None:
        studied |= step
        if time.process_time() - began_s > TURN_S:
            break
    findings = _findings(catalogue.take_news(), studied, max_age_s)
    return Turn(findings, step is None, time.process_time() - began_s)


@cache
def _endless_work(
    state_dir: Path, history_dir: Path
) -> tuple[MotifCatalogue, Iterator[dict[str, float] | None]]:
    """Each step says how far it has brought a channel. None follows each pass over all of them."""
    with _snapshot(state_dir) as db:
        catalogue, survey = _resumed(db, history_dir)

    def work() -> Iterator[dict[str, float] | None]:
        yield from ({} for _ in survey.recall(RECALL_S))
        while True:
            yield from ({spell.channel: spell.seconds[1]} for spell in survey.study(time.time()))
            yield None

    return catalogue, work()


def all_repeats(state_dir: Path, history_dir: Path) -> dict[int, list[Spell]]:
    """What the receiver has found, and what it would find in the rest of its history."""
    tally = RepeatTally()
    with _snapshot(state_dir) as db:
        catalogue, survey = _resumed(db, history_dir)
        hidden = repeats.decided(db) if db else {}
        for number, _, is_compound, airings in repeats.followed(db, -1) if db else ():
            own = {(number, _spell(airing)): is_own for airing, is_own in airings}
            tally.take(MotifNews(compounds={number: is_compound}, airings=own))
    for _ in chain(survey.recall(QUICK_RECALL_S), survey.study()):
        tally.take(catalogue.take_news())
    return {number: spells for number, spells in tally.repeats().items() if not hidden.get(number)}


def write_preview(stream: bytes, start_s: float, length_s: float, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with as_recording(stream) as recording, whole_file(target) as file:
        if start_s + length_s > recording.duration_s:
            raise StbfilterError("its end was lost")
        cut_clip(recording, start_s, length_s, Path(file.name))


def moments_of(template: bytes) -> np.ndarray:
    return np.frombuffer(template, MOMENT).copy()


@contextmanager
def _snapshot(state_dir: Path) -> Iterator[sqlite3.Connection | None]:
    """The database as it is at one moment. None if the receiver has never run."""
    if (db := connect_to_read(state_dir)) is None:
        yield None
        return
    with closing(db), explained(state_dir / FILE_NAME):
        db.execute("BEGIN")
        yield db


def _resumed(
    db: sqlite3.Connection | None, history_dir: Path
) -> tuple[MotifCatalogue, HistorySurvey]:
    catalogue, studied = MotifCatalogue(), {}
    if db:
        decided, studied = repeats.decided(db), repeats.progress(db)
        known = (
            KnownMotif(
                n, moments_of(template), [_spell(a) for a, _ in rows], n in decided, compound
            )
            for n, template, compound, rows in repeats.followed(db, REMEMBERED)
        )
        catalogue = MotifCatalogue(known, repeats.last_id(db))
    return catalogue, HistorySurvey(History(history_dir), catalogue, studied)


def _spell(airing: RepeatAiring) -> Spell:
    return Spell(airing.channel, ticks(airing.start), ticks(airing.end))


def _findings(news: MotifNews, studied: dict[str, float], max_age_s: float) -> Findings:
    return Findings(
        secrets.token_hex(8),
        [(n, len(each) / S_FRAMES_PER_S, each.tobytes()) for n, each in news.templates.items()],
        news.compounds,
        [(RepeatAiring(n, at.channel, *at.seconds), own) for (n, at), own in news.airings.items()],
        [*news.spent, *news.forgotten],
        studied,
        max_age_s,
    )
