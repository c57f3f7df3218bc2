"""Lists of adverts beside recordings."""

from contextlib import closing
from pathlib import Path

import pytest

from stbfilter.config.filters import FilterConfig
from stbfilter.storage.adverts import breaks_in
from stbfilter.storage.database import connect
from stbfilter.storage.edl import put_edl
from stbfilter.storage.endings import Ending, finished, untold
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import Recording, delete_recording, get_recording
from stbfilter.storage.repeats import Findings, RepeatAiring

QUIZ = FilterConfig(name="quiz", clip=Path("titles.mp4"), until="credits", after="1h", edl=True)
DAY = 86400


@pytest.fixture
def db(tmp_path):
    (tmp_path / "quiz.ts").write_bytes(b"\x47")
    with closing(connect(tmp_path)) as db:
        Recording(1, "One", str(tmp_path / "quiz.ts"), DAY, DAY + 1800, 1).save(db)
        Ending(1, "quiz").save(db)
        yield db


def log(db, *events):
    for number, (name, start_s, end_s, more) in enumerate(events):
        fields = {"coverage": 1, **more}
        Event(number, "One", name, DAY + start_s, DAY + end_s, 1, **fields).save(db)


def breaks(db):
    return breaks_in(db, finished(db, 1), {"quiz": QUIZ})


def test_known_adverts_are_joined_and_never_reach_into_titles_or_credits(db):
    log(
        db,
        ("soap", -20, 3, {}),
        ("quiz", 5, 35, {}),
        ("theme tune", 5.2, 35.4, {}),
        ("logo", 100, 500, {"coverage": None}),
        ("soap", 600, 630, {}),
        ("cars", 631, 650, {}),
        ("credits", 1760, 1790, {}),
        ("cars", 1789, 1820, {}),
    )
    assert breaks(db) == [(0, 3), (600, 650), (1790, 1820)]


def test_a_discovered_repeat_counts_only_if_it_also_airs_outside_the_programme(db):
    rerun_s = 20_000
    log(
        db,
        ("quiz", 5, 35, {}),
        ("quiz", rerun_s, rerun_s + 30, {"held": "cooldown"}),
        ("credits", rerun_s + 1760, rerun_s + 1790, {}),
        ("quiz", 49_990, 49_994, {"held": "coverage"}),
    )
    repeats = {
        "advert": (30, 600, 50_000),
        "advert after the rerun's credits": (20, 900, rerun_s + 1900),
        "recap, also in the rerun": (40, 40, rerun_s + 35),
        "sting, twice in the programme": (10, 300, 1200),
        "scene in a trailer": (5, 1500, 60_000),
    }
    airings = [
        (RepeatAiring(number, "One", DAY + start_s, DAY + start_s + length_s), True)
        for number, (length_s, *starts_s) in enumerate(repeats.values())
        for start_s in starts_s
    ]
    created = [(number, each[0], b"") for number, each in enumerate(repeats.values())]
    Findings("", created, {}, airings, [], {}, DAY).save(db)
    assert breaks(db) == [(600, 630), (900, 920)]


def test_the_list_is_brought_up_to_date_and_goes_with_its_recording(db, tmp_path):
    path = tmp_path / "quiz.edl"
    assert put_edl(db, 1, path, [(1, 2)]) and put_edl(db, 1, path, [(1, 2), (10.5, 40)])
    assert path.read_text() == "1.00\t2.00\t3\n10.50\t40.00\t3\n"
    assert untold(db) == [1]
    delete_recording(db, get_recording(db, 1))
    assert (list(tmp_path.glob("quiz.*")), untold(db)) == ([], [])


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_list_that_someone_else_made_or_changed_is_left_alone(db, tmp_path, was_ours):
    path = tmp_path / "quiz.edl"
    put_edl(db, 1, path, [(1, 2)] * was_ours)
    path.write_text("5 6 0\n")
    assert not put_edl(db, 1, path, [(3, 4)])
    delete_recording(db, get_recording(db, 1))
    assert path.read_text() == "5 6 0\n"
