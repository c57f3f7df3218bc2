"""Searching the history gives what live matching gives, and storing that doubles nothing."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC
from itertools import count
from math import inf

import numpy as np
import pytest

from stbfilter.history.folder import History, HistoryWriter
from stbfilter.history.search import Searcher
from stbfilter.history.segment import BODIES
from stbfilter.history.spans import held
from stbfilter.metadata.sframe import PRESENT
from stbfilter.storage import afterwards, database
from stbfilter.storage.events import Event, Selection, all_events
from stbfilter.storage.findings import store_finding
from stbfilter.storage.recordings import Recording
from stbfilter.storage.report import report
from tests.engine.test_contest import OTHER_VOICE, TALK, VOICE, in_break, on_air, sound, spot
from tests.engine.test_matcher import ADVERT, FILLER, channel, clip, events, still
from tests.history.test_segments import START, noise

ALWAYS = -inf, inf
AIRED = START + 103
"""When the advert begins in `kept(folder, in_break(*ADVERT))`."""


def kept(folder, frames):
    """A history with these frames between two stretches of noise."""
    frames = frames.copy()
    frames["time_s"] += START + 100
    after = noise(500, frames["time_s"][-1] + 0.2, seed=1)
    history = History(folder / "history")
    HistoryWriter(history, "One").write(
        np.concatenate([noise(500), frames, after], dtype=after.dtype)
    )
    return history


@pytest.fixture
def db(tmp_path):
    with closing(database.connect(tmp_path)) as db:
        yield db


def store(db, history, wanted, *rivals, ids=count(100)):  # noqa: B008
    for finding in Searcher([wanted], rivals).find(history, "One", ALWAYS):
        store_finding(db, finding, {wanted.name}, next(ids))
    return list(all_events(db, Selection()))


@pytest.mark.parametrize("kind", ["clip", "by its sound", "sound", "jingle", "flash"])
def test_the_history_has_the_events_of_live_matching(tmp_path, kind):
    frames = on_air(in_break(*ADVERT), TALK, VOICE, TALK)
    wanted = {
        "clip": lambda: clip(ADVERT),
        "by its sound": lambda: spot(((91, 10),), VOICE),
        "sound": lambda: spot(None, VOICE),
        "jingle": lambda: spot(None, sound((51, 2, 4))),
        "flash": lambda: still(7),
    }[kind]()
    if kind == "flash":  # between two codes
        frames = channel(FILLER, (90, 0.2), (7, 0.4, 0, 0), FILLER)
    [live] = events(frames, wanted)
    [found] = Searcher([wanted]).find(kept(tmp_path, frames), "One", ALWAYS)
    edges = found.airing.start_s - START - 100, found.airing.end_s - START - 100
    assert edges == pytest.approx((live.start_s, live.end_s), abs=0.21)
    assert found.airing.whole == live.whole


def test_an_airing_belongs_to_the_slice_in_which_it_starts(tmp_path):
    history, searcher = kept(tmp_path, in_break(*ADVERT)), Searcher([clip(ADVERT)])
    [found] = searcher.find(history, "One", (START, AIRED + 1))
    assert found.airing.whole and not searcher.find(history, "One", (AIRED + 1, inf))
    assert not Searcher([clip(ADVERT, channels=frozenset({"Two"}))]).find(history, "One", ALWAYS)


def test_only_what_is_really_there_is_held(tmp_path):
    frames, history = noise(1200), History(tmp_path)
    frames["time_s"][100:] += 10
    frames["present"][300:350] = PRESENT["layout"]
    frames["present"][720:960][np.arange(240) % 5 != 0] = PRESENT["sound"]  # skimmed
    HistoryWriter(history, "One").write(frames)
    [segment] = history.segments("One")
    with segment.path(BODIES).open("r+b") as file:
        file.seek(-9, 2)
        file.write(b"damage")

    def seconds(need):
        spans = held(history, "One", ALWAYS, need, verify=True)
        return [(round(start - START), round(end - START)) for start, end in spans]

    assert seconds("picture") == seconds(None) == [(0, 20), (30, 154)]
    assert seconds("sound") == [(0, 20), (30, 70), (80, 202)]


def test_a_finding_is_stored_once_with_the_recording_that_covers_it(tmp_path, db):
    history = kept(tmp_path, in_break(*ADVERT))
    Recording(1, "One", "whole.ts", AIRED - 7, AIRED + 30, 9).save(db)
    Recording(2, "One", "too-short.ts", AIRED - 2, AIRED + 3, 9).save(db)
    store(db, history, clip(ADVERT))
    [event] = store(db, history, clip(ADVERT))
    assert (event.afterwards, event.unsettled, event.recording) == (True, False, "whole.ts")
    assert event.recording_offset_s == pytest.approx(7, abs=0.2)


def test_the_end_that_live_matching_saw_becomes_the_whole_airing(tmp_path, db):
    Event(1, "One", "advert", AIRED + 6, AIRED + 10, 0.9, whole=False).save(db)
    [event] = store(db, kept(tmp_path, in_break(*ADVERT)), clip(ADVERT))
    assert (event.id, event.whole) == (1, True) and abs(event.start - AIRED) < 0.2


@pytest.mark.parametrize("late", ["long", "short"])
def test_the_longer_cut_owns_the_airing_whichever_comes_late(tmp_path, db, late):
    history = kept(tmp_path, in_break(*ADVERT))
    cuts = {"long": clip(ADVERT, "long"), "short": clip(ADVERT[:2], "short")}
    wanted, (rival,) = cuts.pop(late), cuts.values()
    Event(1, "One", rival.name, AIRED, AIRED + rival.example.duration_s, 0.9, whole=True).save(db)
    [event] = store(db, history, wanted, rival)
    assert (event.id, event.filter, event.resembles) == (1, "long", ("short",))
    assert event.afterwards == (late == "long")
    assert len(store(db, history, replace(cuts[rival.name], name="own", independent=True))) == 2


@pytest.mark.parametrize(
    ("look", "owner", "is_unsettled"),
    [
        ({"checked": True}, "old", False),
        ({"checked": False}, "old", True),
        ({"checked": True, "differs": ("picture",)}, "new", True),
    ],
)
def test_no_guess_overrules_a_close_look(tmp_path, db, look, owner, is_unsettled):
    history = kept(tmp_path, on_air(in_break(*ADVERT), TALK, VOICE, TALK))
    old, new = (spot(ADVERT, VOICE, name, f"{name}.mp4") for name in ("old", "new"))
    Event(1, "One", "old", AIRED, AIRED + 10, 0.9, whole=True, **look).save(db)
    [event] = store(db, history, new, old)
    assert (event.filter, event.unsettled) == (owner, is_unsettled)
    assert {event.filter, *event.resembles} == {"old", "new"}


def test_sound_settles_a_version_with_no_look(tmp_path, db):
    history = kept(tmp_path, on_air(in_break(*ADVERT), TALK, VOICE, TALK))
    Event(1, "One", "old", AIRED, AIRED + 10, 0.9, whole=True, checked=True).save(db)
    old, new = spot(ADVERT, OTHER_VOICE, "old", "old.mp4"), spot(ADVERT, VOICE, "new", "new.mp4")
    [event] = store(db, history, new, old)
    assert (event.filter, event.unsettled) == ("new", False)


def test_a_report_counts_just_the_time_that_a_filter_searched(db):
    sought = {name: afterwards.Sought(name, "picture", None) for name in ("kept", "removed")}
    afterwards.begin_search(db, sought, (START, START + 1000), "One")
    [search] = afterwards.open_searches(db)
    afterwards.note_searched(db, search.id, "One", {"picture": [(START, START + 300)]}, 0)
    afterwards.note_reached(db, search.id, START + 400)
    assert afterwards.unsought(db, {"kept": sought["kept"]}) == {}
    for _ in range(2):  # as after a restart
        afterwards.note_searched(db, search.id, "One", {"picture": [(START + 500, START + 700)]}, 0)

    def not_watched(**chosen):
        rows = report(db, Selection(until=START + 1000, **chosen), UTC, START + 2000)
        return {(row.channel, row.filter): row.not_watched_s for row in rows}

    assert not_watched(filters=("kept", "removed", "other")) == {
        ("One", "kept"): 500,
        ("One", "removed"): 700,
        ("One", "other"): 1000,
    }
    assert not_watched()[None, "kept"] == 500
    assert afterwards.summarise(db, search.id) == (0, 500, 1)
