"""A pytest plugin that starts the longest files first, so that none is left to run alone."""

from xdist.scheduler import LoadFileScheduling

PAGES = "tests/pages/"
LONGEST = (
    PAGES,
    "tests/daemon/test_servers.py",
    "tests/daemon/test_service.py",
    "tests/daemon/test_isolation.py",
    "tests/test_accuracy.py",
    "tests/history/test_receiver.py",
    "tests/test_auditing.py",
    "tests/scan/test_source.py",
    "tests/repeats/test_finder.py",
    "tests/cli/test_demo.py",
    "tests/panel/",
    "tests/daemon/",
)


def pytest_collection_modifyitems(items):
    def rank(item):
        return [*map(item.nodeid.startswith, LONGEST), True].index(True)

    items.sort(key=rank)


class _Scheduling(LoadFileScheduling):
    """A file goes to one worker, and so do all the pages' files, which share a receiver."""

    def _split_scope(self, nodeid):
        return PAGES if nodeid.startswith(PAGES) else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log)
