from stbfilter.daemon.account import Account
from stbfilter.engine.watched import Watched


class Log:
    """Keeps what was last said of each time, as the store does."""

    def __init__(self):
        self.now, self.changes = 0, []

    def set(self, name, cause, since=None, lacks=None):
        since = self.now if since is None else since
        self.changes = [each for each in self.changes if each[0] < since]
        if not self.changes or self.changes[-1][1] != (cause or lacks):
            self.changes.append((since, cause or lacks))

    def reach(self, name, until):
        self.reached = until

    def remove(self, name, since=None):
        self.set(name, "removed", since)


def test_time_is_watched_from_one_s_frame_to_the_next_and_nowhere_else():
    account = Account("one", lambda time_s: 100 + time_s, log := Log())
    account.stop("starting")
    account.add([Watched(0, 5, None), Watched(8, 9, None), Watched(9, 12, "sound")], 0)
    log.now = 116
    assert account.stop("scrambled") == 112
    log.now = 118
    assert account.stop("no signal") is None
    account.add([Watched(30, 35, None)], 0)
    log.now = 150
    account.close()
    assert log.changes == [
        (0, "starting"),
        (100, None),
        (105, "no signal"),
        (108, None),
        (109, "sound"),
        (112, "scrambled"),
        (118, "no signal"),
        (130, None),
        (135, "removed"),
    ]


def test_a_late_burst_takes_back_the_outage_that_it_seemed_to_be():
    account = Account("one", lambda time_s: 100 + time_s, log := Log())
    account.add([Watched(0, 5, None)], 0)
    account.stop("no signal")
    account.add([Watched(5, 25, None)], 0)
    assert (log.changes, log.reached) == ([(100, None)], 125)


def test_a_gap_after_the_receiver_was_held_up_is_not_blamed_on_the_signal():
    account = Account("one", lambda time_s: 100 + time_s, log := Log())
    account.add([Watched(0, 5, None)], 5)
    account.add([], 23)
    account.add([Watched(5, 8, None), Watched(23, 24, None)], 24)
    assert log.changes == [(100, None), (108, "overloaded"), (123, None)]
