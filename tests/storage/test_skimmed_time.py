from contextlib import closing

from stbfilter.storage.coverage import SKIMMED
from stbfilter.storage.database import connect
from stbfilter.storage.filter_use import FilterUse, Scope
from stbfilter.storage.gaps import by_cause
from stbfilter.storage.watch_log import Run, Span
from stbfilter.storage.watched import PeriodGaps

START = 1_800_000_000


def test_skimmed_time_counts_for_clips_and_sounds_but_is_named_for_pictures(tmp_path):
    needs = {"still": "detail", "mute clip": "picture", "clip": None, "jingle": "sound"}
    with closing(connect(tmp_path)) as db:
        Run(1, START, START + 100, True).save(db)
        Span(1, 1, "News", START, START + 60, None, "detail").save(db)
        Span(2, 1, "News", START + 60, START + 90, None, "detail and sound").save(db)
        Span(3, 1, "News", START + 90, START + 100, None, "picture").save(db)
        FilterUse(START, {name: Scope(needs=need) for name, need in needs.items()}).save(db)
        period = PeriodGaps(db, ["News"], START, START + 100, START + 100)
        assert {name: by_cause(period.gaps("News", name)) for name in needs} == {
            "still": {SKIMMED: 90, "no picture": 10},
            "mute clip": {"no picture": 10},
            "clip": {},
            "jingle": {"no sound": 30},
        }
