import csv
import io
import json
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.cli import tables
from stbfilter.storage.coverage import NOT_RUNNING, NOT_SET_UP, unwatched
from stbfilter.storage.database import connect
from stbfilter.storage.events import Event, Selection, page_of_events
from stbfilter.storage.export import write_events_csv
from stbfilter.storage.filter_use import BAD_EXAMPLE, NOT_IN_USE, FilterUse, Scope
from stbfilter.storage.report import report, report_coverage
from stbfilter.storage.watch_log import Run, Span, WatchLog, close_abandoned
from stbfilter.storage.watched import OTHER_CHANNELS

ROME = ZoneInfo("Europe/Rome")
HOUR = 3600
ANY, BROKEN = Scope(), Scope(BAD_EXAMPLE)


def at(day, hour=0):
    """Clocks in Rome went forward on the 29th."""
    return datetime(2026, 3, day, hour, tzinfo=ROME).timestamp()


@pytest.fixture
def db(tmp_path):
    with closing(connect(tmp_path)) as db:
        for row in [
            Run(1, at(28, 6), at(28, 23), False),
            Span(2, 1, "News", at(28, 6), at(28, 12), None),
            Span(3, 1, "News", at(28, 12), at(28, 14), "no signal"),
            Span(4, 1, "News", at(28, 14), at(28, 23), None),
            Span(5, 1, "Čas", at(28, 10), at(28, 23), None),
            Run(6, at(30), at(30, 12), True),
            Span(7, 6, "News", at(30), None, None),
            FilterUse(at(28, 6), {"=spot": ANY}),
            FilterUse(at(29), {}),
            FilterUse(at(30), {"logo": ANY}),
            Event(1, "News", "=spot", at(28, 7), at(28, 7) + 30, 0.9, whole=True),
            Event(2, "News", "=spot", at(28, 8), at(28, 8) + 10, 0.8, whole=False),
            Event(3, "News", "logo", at(30) + 60, at(30) + 62, 0.7),
        ]:
            row.save(db)
        yield db


def test_an_outage_never_looks_like_a_quiet_day(db):
    rows = list(report(db, Selection(), ROME, now=at(30, 12) + 5))
    assert [(r.day.day, r.channel, r.filter, r.whole, r.partial, r.aired_s) for r in rows] == [
        (28, "News", "=spot", 1, 1, 40),
        (28, "Čas", None, 0, 0, 0),
        (29, "News", None, 0, 0, 0),
        (29, "Čas", None, 0, 0, 0),
        (30, "News", "logo", 1, 0, 2),
        (30, "Čas", None, 0, 0, 0),
    ]
    assert rows[0].causes == {NOT_RUNNING: 1 * HOUR, "no signal": 2 * HOUR}
    assert rows[1].causes == {NOT_RUNNING: 1 * HOUR, NOT_SET_UP: 4 * HOUR}
    assert [row.not_watched_s for row in rows[2:5]] == [23 * HOUR, 23 * HOUR, 0]


def test_nor_does_a_filter_that_was_broken_or_added_late(db):
    Event(4, "News", "late", at(30, 9), at(30, 9) + 5, 1).save(db)
    FilterUse(at(30, 1), {"logo": ANY, "broken": BROKEN}).save(db)
    FilterUse(at(30, 8), {"logo": ANY, "broken": BROKEN, "late": ANY}).save(db)
    FilterUse(at(30, 10), {"logo": ANY, "broken": ANY, "late": ANY}).save(db)

    def causes(**choice):
        rows = report(db, Selection(since=at(30), **choice), ROME, now=at(30, 12))
        return {(row.channel, row.filter): row.causes for row in rows}

    broken = {NOT_IN_USE: HOUR, BAD_EXAMPLE: 9 * HOUR}
    assert causes() == {
        ("News", "late"): {NOT_IN_USE: 8 * HOUR},
        ("News", "logo"): {},
        (None, "broken"): broken,
    }
    assert causes(filters=("broken",)) == {("News", "broken"): broken}


def test_time_that_a_channel_and_a_filter_both_lost_counts_once(db):
    FilterUse(at(28, 13), {"late": ANY}).save(db)
    day = Selection(filters=("late",), channels=("News",), since=at(28), until=at(29))
    (row,) = report(db, day, ROME, now=at(31))
    assert row.causes == {NOT_RUNNING: 1 * HOUR, "no signal": 2 * HOUR, NOT_IN_USE: 6 * HOUR}


def test_a_receiver_that_died_and_never_came_back_is_not_watching(db):
    rows = report(db, Selection(since=at(31), until=at(31, 10)), ROME, now=at(31, 20))
    assert [(row.channel, row.filter, row.causes) for row in rows] == [
        ("News", None, {NOT_RUNNING: 10 * HOUR}),
        (None, "logo", {NOT_RUNNING: 10 * HOUR}),
    ]


def test_a_filter_watches_only_its_channels_and_what_they_carry(db):
    Span(8, 6, "Dead", at(30), None, "no signal").save(db)
    Span(9, 6, "Radio", at(30), at(30, 9), None, "picture").save(db)
    Span(10, 6, "Radio", at(30, 9), None, None).save(db)
    scopes = {
        "news only": Scope(channels=("News",)),
        "unlucky": Scope(channels=("Dead", "Gone")),
        "still": Scope(channels=("Dead", "Radio"), needs="picture"),
        "jingle": Scope(needs="sound"),
    }
    FilterUse(at(30), scopes).save(db)
    FilterUse(at(30, 10), scopes | {"news only": Scope(channels=("News", "Radio"))}).save(db)

    def causes(**choice):
        rows = report(db, Selection(since=at(30, 1), **choice), ROME, now=at(30, 12))
        return {(row.channel, row.filter): row.causes for row in rows if row.filter}

    assert causes() == {
        (None, "jingle"): {},
        (None, "news only"): {},
        (None, "still"): {"no signal": 8 * HOUR},
        (None, "unlucky"): {"no signal": 11 * HOUR},
    }
    assert causes(channels=("Radio",)) == {
        ("Radio", "jingle"): {},
        ("Radio", "news only"): {OTHER_CHANNELS: 9 * HOUR},
        ("Radio", "still"): {"no picture": 8 * HOUR},
        ("Radio", "unlucky"): {OTHER_CHANNELS: 11 * HOUR},
    }
    chosen = Selection(filters=("still", "news only"), channels=("Radio",), since=at(30, 1))
    assert report_coverage(db, chosen, at(30, 12))[1:] == (
        11 * HOUR,
        {"no picture": 8 * HOUR, OTHER_CHANNELS: HOUR},
    )


def test_airings_on_air_and_those_that_differ_are_counted_apart(db):
    Event(4, "News", "logo", at(30, 9), at(30, 9) + 5, 1, True, whole=False).save(db)
    Event(5, "News", "logo", at(30, 8), at(30, 8) + 5, 1, whole=True, differs=("sound",)).save(db)
    (row,) = report(db, Selection(since=at(30)), ROME, now=at(30, 12))
    assert (row.whole, row.partial, row.on_air, row.differs) == (2, 0, 1, 1)


def test_days_follow_the_time_zone(db):
    rows = report(db, Selection(filters=("logo",)), ZoneInfo("UTC"), now=at(31))
    assert [row.day.day for row in rows if row.whole] == [29]


def test_a_step_of_the_clock_is_not_counted_as_watched(db):
    now = 1000
    watch = WatchLog(100, lambda row: row.save(db), lambda: now)
    watch.set("A", None)
    now = 1010
    watch.set("A", "no signal", since=1007)
    now = 1015
    watch.set("A", None)
    now = 5000
    watch.beat()
    assert unwatched(db, ["A"], 1000, 9000, now=5004)["A"] == [
        (1007, 1015, "no signal"),
        (1015, 5000, NOT_RUNNING),
    ]


def test_after_a_kill_what_had_not_yet_been_matched_is_not_counted_as_watched(db):
    now = 1000
    watch = WatchLog(100, lambda row: row.save(db), lambda: now)
    for channel in ("prompt", "behind", "new"):
        watch.set(channel, "starting" if channel == "new" else None)
    now = 1020
    watch.reach("prompt", 1019)
    watch.reach("behind", 1004)
    watch.beat()
    watch.set("new", None, since=1010)
    close_abandoned(db)
    gaps = unwatched(db, ["prompt", "behind", "new"], 1000, 1100, now=1100)
    assert [each[-1].start for each in gaps.values()] == [1019, 1004, 1010]


CHANGES = st.tuples(st.integers(0, 25), st.sampled_from([None, "x", "y"]), st.integers(0, 40))


@given(st.lists(CHANGES, max_size=12))
def test_gaps_equal_a_count_second_by_second(tmp_path_factory, changes):
    with closing(connect(tmp_path_factory.getbasetemp())) as db:
        db.execute("BEGIN")
        seconds = []
        watch = WatchLog(1, lambda row: row.save(db), lambda: len(seconds))
        for length_s, cause, back_s in changes:
            now, since = len(seconds), max(len(seconds) - back_s, 0)
            watch.set("A", cause, since)
            seconds[since:] = [cause] * (now - since + length_s)
        watch.close()
        until = len(seconds) - 2
        gaps = unwatched(db, ["A"], 3, until, now=1000)["A"]
    found = [(t, gap.cause) for gap in gaps for t in range(int(gap.start), int(gap.end))]
    assert found == [(t, cause) for t, cause in enumerate(seconds) if cause and 3 <= t < until]


def test_pages_miss_nothing_when_events_start_together(db):
    for number in range(10, 20):
        Event(number, "News", f"f{30 - number}", at(29), at(29), 1).save(db)
    ids = []
    while page := page_of_events(db, Selection(channels=("News",)), 3, ids[-1] if ids else None):
        ids += [event.id for event in page]
    assert ids == [3, *range(19, 9, -1), 2, 1]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t@A", "'@A"),
        ("a;=1", "a;'=1"),
        ("a;-cmd|x", "a;'-cmd|x"),
        ("Sale; -20%", "Sale; -20%"),
        ('新闻, "1"\r', '新闻, "1"'),
    ],
)
def test_names_stay_text_in_a_spreadsheet(name, cell):
    out = io.StringIO(newline="")
    write_events_csv(out, [Event(1, name, "f", at(28, 7), at(28, 8), 1, title=name)], ROME)
    (row,) = csv.DictReader(io.StringIO(out.getvalue().encode().decode("utf-8-sig"), newline=""))
    assert (row["channel"], row["title"]) == (cell, cell)
    assert (row["date"], row["time"]) == ("2026-03-28", "07:00:00")
    assert row["time_zone"] == "Europe/Rome"


def test_new_columns_come_last_in_a_spreadsheet():
    event = Event(1, "News", "a", at(28), at(28), 1, differs=("picture", "sound"), checked=True)
    out = io.StringIO(newline="")
    write_events_csv(out, [event._replace(resembles=("b",))], ROME)
    header, row = csv.reader(out.getvalue().splitlines())
    assert header[13:18] == ["recording", "id", "differs", "resembles", "checked"]
    assert row[15:18] == ["picture, sound", "b", "True"]


def test_a_table_is_printed_while_its_rows_are_still_read(capsys, monkeypatch):
    def rows():
        yield from [("a", "1")] * 10
        assert capsys.readouterr().out.startswith("Name  Count\na     1\n")
        yield "a longer one", "2"

    monkeypatch.setattr(tables, "_BLOCK_ROWS", 4)
    tables.print_table(("Name", "Count"), rows())
    assert capsys.readouterr().out.endswith("a longer one  2\n")


def test_the_events_command(db, tmp_path):
    def events(*options):
        main = "from stbfilter.cli.main import main; main()"
        command = [sys.executable, "-c", main, "events", "--config", tmp_path / "c.yaml", *options]
        environment = {"TZ": "Europe/Rome", "PYTHONIOENCODING": "latin-1"}
        return subprocess.run(command, capture_output=True, env=environment)

    (tmp_path / "c.yaml").write_text("state_dir: .\nplaylists: [not-needed.m3u]")
    db.execute("BEGIN IMMEDIATE")  # as the receiver would be writing
    (line,) = map(json.loads, events("--json", "--date", "2026-03-30").stdout.splitlines())
    assert (line["start"], line["recording"]) == ("2026-03-29T22:01:00.000Z", None)
    sheet = events("--report", "--csv", "--until", "2026-03-28").stdout
    assert sheet.decode().splitlines() == [
        "\ufeffday,channel,filter,whole,partial,aired_s,not_watched_s,causes,"
        "on_air,differs,time_zone",
        "2026-03-28,News,'=spot,1,1,40.0,10800.0,"
        '"no signal for 2 h, receiver not running for 1 h",0,0,Europe/Rome',
        "2026-03-28,Čas,,0,0,0.0,18000.0,"
        '"channel not set up for 4 h, receiver not running for 1 h",0,0,Europe/Rome',
    ]
    both = events("--filter", " LO go", "--filter", "=spot", "--time-zone", "Europe/Kiev").stdout
    assert b"2026-03-28 09:00:00  News     =spot   10 s    partial" in both and b"logo" in both
    unknown = events("--report", "--filter", "log")
    assert (unknown.returncode, unknown.stdout) == (2, b"")
    assert b"did you mean 'logo'" in unknown.stderr
    refused = events("--since", "01/02/2026")
    assert refused.returncode == 2 and b"write 2027-01-31" in refused.stderr
