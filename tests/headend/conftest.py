import pytest

from stbfilter.headend.channel import annotate_file
from tests.support import footage


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Three seconds at a variable rate, with no null packet."""
    return footage.video(tmp_path_factory.mktemp("plain") / "a.ts", [(2, 3)], sound=True)


@pytest.fixture(scope="session")
def constant(tmp_path_factory):
    """Three seconds at 1 Mbit/s."""
    path = tmp_path_factory.mktemp("constant") / "a.ts"
    return footage.video(path, [(2, 3)], sound=True, mux_options={"muxrate": "1000000"})


@pytest.fixture
def annotate(tmp_path):
    """Bytes in; bytes and counts out."""

    def run(data):
        (tmp_path / "in.ts").write_bytes(data)
        counts = annotate_file(tmp_path / "in.ts", tmp_path / "out.ts")
        return (tmp_path / "out.ts").read_bytes(), counts

    return run
