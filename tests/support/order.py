"""A pytest plugin that starts the longest files first, so that none is left to run alone."""

LONGEST = (
    "tests/pages/",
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
