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
