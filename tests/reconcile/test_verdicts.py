from contextlib import closing
from datetime import UTC, datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stbfilter.reconcile.assignment import Slot, assign
from stbfilter.reconcile.bookings import SheetStyle, read_bookings
from stbfilter.reconcile.verdicts import reconcile
from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from stbfilter.storage.filter_use import FilterUse, Scope
from stbfilter.storage.watch_log import Run, Span

ROME = ZoneInfo("Europe/Rome")


def at(hour, minute=0, day=24):
    """Clocks in Rome went back on the 25th."""
    return datetime(2026, 10, day, hour, minute, tzinfo=ROME).timestamp()


NOW = at(12, day=25)


@pytest.fixture
def judge(tmp_path):
    def judge(rows, *airings, edge_s=0):
        for number, (start, fields) in enumerate(airings, 1):
            event = Event(number, "News One", "Spot A", start, start + 30, 1, whole=True)
            event._replace(**fields).save(db)
        lines = [f"2026-10-24,{row}{',newsone,SPOT  a' * (',' not in row)}" for row in rows]
        sheet = "\n".join(["date,time,channel,spot", *lines]).encode()
        bookings = read_bookings(sheet, SheetStyle(ROME, edge_s))
        return reconcile(db, bookings, 300, ROME, edge_s, NOW)

    with closing(connect(tmp_path)) as db:
        for row in [
            Run(1, at(6), NOW, True),
            Span(2, 1, "News One", at(6), at(14), None),
            Span(3, 1, "News One", at(14), at(15), "no signal"),
            Span(4, 1, "News One", at(15), None, None),
            FilterUse(at(6), {"Spot A": Scope(), "Spot B": Scope(channels=("Two",))}),
        ]:
            row.save(db)
        yield judge


def brief(findings):
    return [(each.verdict, each.event) for each in findings]


def test_each_verdict(judge):
    found = judge(
        ["07:00", "08:00", "09:00", "10:00", "11:00", "20:00", "14:30", "12:00"],
        (at(7, 4), {"unsettled": True}),
        (at(8), {"whole": False, "end": at(8) + 12}),
        (at(9), {"differs": ("sound",)}),
        (at(10, 40), {}),
        (at(12), {"filter": "Spot B", "resembles": ("Spot A",)}),
    )
    assert brief(found) == [
        *(("aired", 1), ("cut", 2), ("differs", 3), ("missed", None), ("moved", 4)),
        *(("missed", None), ("not watched", None), ("differs", 5)),
    ]
    assert [found[n].note for n in (0, 1, 6)] == [
        "may be another version",
        "only 12 s seen",
        "no signal",
    ]


def test_an_early_booking_does_not_take_a_later_ones_airing(judge):
    found = judge(["07:00", "07:04", "09:00", "09:00"], (at(7, 4), {}), (at(9), {}))
    assert brief(found)[:2] == [("missed", None), ("aired", 1)]
    assert sorted(each.verdict for each in found[2:]) == ["aired", "missed"]


def test_a_whole_airing_serves_before_a_nearer_scrap(judge):
    found = judge(["07:00"], (at(7), {"whole": False}), (at(7, 3), {}), (at(7, day=25), {}))
    assert brief(found) == [("aired", 2), ("extra", 1)]


def test_what_was_not_watched_is_never_missed_or_cut(judge):
    rows = ["05:00", "15:03", "35:58", "47:00", "09:00,News One,Spot B", "09:00,News Two,Spot A"]
    found = judge([*rows, "13:59"], (at(14) - 10, {"whole": False, "end": at(14)}))
    assert {each.verdict for each in found} == {"not watched"}
    assert [each.note for each in found] == [
        *("receiver not running", "no signal", "still to come", "still to come"),
        "filter not set for this channel",
        "there has never been a channel called 'News Two'; did you mean 'News One'?",
        "seen in part: no signal",
    ]


def test_the_hour_that_comes_twice(judge):
    starts = [datetime(2026, 10, 25, hour, 30, tzinfo=UTC).timestamp() for hour in (0, 1)]
    found = judge(["26:30", "26:30"], *((start, {}) for start in starts), edge_s=6 * 3600)
    assert sorted((f.verdict, f.booked) for f in found) == [("aired", start) for start in starts]


@pytest.mark.parametrize(("edge_s", "verdict"), [(0, "missed"), (6 * 3600, "moved")])
def test_a_spot_moves_within_its_broadcast_day(judge, edge_s, verdict):
    assert judge(["20:00"], (at(5, day=25), {}), edge_s=edge_s)[0].verdict == verdict


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.integers(0, 20), max_size=4).map(sorted)] * 2)
def test_no_assignment_has_more_pairs_or_nearer_ones(dues, starts):
    def worth(pairs):
        distances = [abs(dues[i] - starts[j]) for i, j in pairs if j is not None]
        return sum(100 - distance for distance in distances if distance <= 4)

    pairs = assign([Slot(t, t - 4, t + 4) for t in dues], starts, [False] * len(starts))
    choices = set(permutations([*range(len(starts)), *[None] * len(dues)], len(dues)))
    assert len({i for i, _ in pairs}) == len({j for _, j in pairs}) == len(pairs)
    assert worth(pairs) == max(worth(enumerate(choice)) for choice in choices)
