import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs other people's footage and captures in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def program():
    """`program("ffmpeg")` gives the path of an outside program, or skips the test."""

    def find(name):
        return shutil.which(name) or shutil.which(name, path="/usr/sbin") or skip(name)

    def skip(name):
        pytest.skip(f"needs the {name} program")

    return find
