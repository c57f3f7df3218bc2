"""From titles to credits, once: `until`, `min_coverage`, `cooldown` and stopping."""

from dataclasses import replace

import pytest

from stbfilter.engine.admission import Admission
from stbfilter.engine.airing import Airing
from stbfilter.engine.cuts import CutPolicy, Padding, Rule
from stbfilter.ts.clock import PTS_HZ
from tests.engine.test_cuts import spans
from tests.support.broadcast import UTC, Broadcast, Receiver

TITLES, CREDITS, ADVERT = 1, 2, 3
TITLES_S = 40


def policy(**rule):
    rules = {"1": Rule(**{"until": "2", "is_titles": True, **rule})}
    return CutPolicy({"1": Padding(2, 100), "3": Padding(1, 1)}, rules=rules)


def viewer(annotated=True, **rule):
    """Its airings of the titles have the coverage that a clip's would."""
    receiver = Receiver(TITLES, CREDITS, ADVERT, policy=policy(**rule))
    matching, take = receiver.channel._matching, receiver.take
    take_airings, receiver.pieces = matching.take_airings, []
    matching.take_airings = lambda: [
        replace(each, coverage=(each.end_s - each.start_s) / TITLES_S) for each in take_airings()
    ]
    receiver.take = lambda *news: (receiver.pieces.extend(news[1].pieces), take(*news))
    return receiver, Broadcast(pts=0, annotated=annotated)


def about(*expected):
    return [(start_s, pytest.approx(end_s, abs=2.5)) for start_s, end_s in expected]


@pytest.mark.parametrize("annotated", [True, False])
def test_credits_end_the_recording_but_those_before_the_titles_do_not(annotated):
    receiver, broadcast = viewer(annotated)
    receiver.play(broadcast.pictures((0, 7), (CREDITS, 3), (TITLES, 4), (0, 30), (CREDITS, 4)))
    receiver.play(broadcast.pictures((0, 12)))
    assert spans(receiver) == about((7, 50))


def test_without_credits_the_cap_ends_it():
    receiver, broadcast = viewer()
    receiver.play(broadcast.pictures((0, 10), (TITLES, 4), (0, 110)))
    assert spans(receiver) == about((7, 115))


def test_credits_end_it_after_an_outage_an_edit_and_a_restart():
    receiver, broadcast = viewer(until="misspelt")
    receiver.channel.resume_recording("1", UTC + 100)
    receiver.play(broadcast.pictures((0, 10)))
    receiver.wait(20)
    broadcast.pts += 20 * PTS_HZ
    receiver.channel.record_by(policy())
    receiver.play(broadcast.pictures((0, 5), (CREDITS, 3), (0, 10)))
    assert spans(receiver) == about((0, 10), (30, 40))


def test_a_programme_takes_over_the_file_and_the_plan_of_the_advert_before_it():
    receiver, broadcast = viewer()
    receiver.play(broadcast.pictures((0, 10), (ADVERT, 4), (TITLES, 4), (0, 9), (ADVERT, 4)))
    first, last = receiver.pieces[0], receiver.pieces[-1]
    assert (first.filter, last.filter, last.until_filter, last.cut) == ("3", "1", "1", first.cut)


@pytest.mark.parametrize(("trailer_s", "is_tried"), [(5, False), (20, True)])
def test_a_trailer_leaves_no_file_and_the_titles_are_kept_from_their_start(trailer_s, is_tried):
    receiver, broadcast = viewer(min_coverage=0.9)
    receiver.play(broadcast.pictures((0, 10), (TITLES, trailer_s), (0, 30 - trailer_s)))
    assert (receiver.files, bool(receiver.pieces)) == ({}, is_tried)
    receiver.play(broadcast.pictures((TITLES, TITLES_S), (0, 10), (CREDITS, 3), (0, 10)))
    assert spans(receiver) == about((37, 95))
    assert [(each.held, bool(each.cut)) for each in receiver.reports[:2]] == [
        ("coverage", False),
        (None, True),
    ]


def test_a_rerun_within_the_cooldown_is_only_logged():
    receiver, broadcast = viewer(cooldown_s=50)
    for _ in range(3):
        receiver.play(broadcast.pictures((0, 10), (TITLES, 4), (0, 4), (CREDITS, 2), (0, 10)))
    assert spans(receiver) == about((7, 22), (67, 82))
    assert [each.held for each in receiver.reports[::2]] == [None, "cooldown", None]


def test_a_stopped_recording_stays_stopped_while_its_titles_run_on():
    receiver, broadcast = viewer()
    receiver.play(broadcast.pictures((0, 10), (TITLES, 6)))
    receiver.channel.stop_recording(receiver.pieces[0].cut)
    receiver.play(broadcast.pictures((TITLES, 6), (0, 10), (ADVERT, 2), (0, 9)))
    assert spans(receiver) == about((7, 15), (30, 36))
    assert receiver.reports[0].cut == receiver.pieces[0].cut


def test_titles_that_an_outage_broke_in_two_add_up():
    judge, rules = Admission(lambda time_s: time_s).judge, policy(min_coverage=0.7)
    half = Airing(1, "1", 100, 109, 1, True, clip_start_s=0, coverage=0.45)
    assert judge(half, rules) == "coverage"
    assert judge(replace(half, key=2, start_s=111, clip_start_s=11), rules) is None
    assert judge(replace(half, key=3, start_s=500), rules) == "coverage"


def test_a_cooldown_holds_on_every_channel_unless_its_airing_proves_to_be_another():
    here, there = (Admission(lambda time_s: time_s).judge for _ in range(2))
    airing, rules = Airing(1, "1", 100, 109, 1, False), policy(cooldown_s=50)
    assert (here(airing, rules), there(airing, rules)) == (None, "cooldown")
    assert (here(replace(airing, filter="3"), rules), there(airing, rules)) == (None, None)
