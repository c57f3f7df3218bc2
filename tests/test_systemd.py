import re
import subprocess
from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[1] / "systemd"
UNITS = [SYSTEMD / "stbfilter.service", SYSTEMD / "stbfilter-headend.service"]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_units_verify_without_complaint(program, unit):
    assert unit.name not in run(program("systemd-analyze"), "verify", unit).stderr


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_units_are_hardened(program, unit):
    rating = run(program("systemd-analyze"), "security", "--offline=true", unit).stdout
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", rating)[1]) <= 2.5


def test_the_user_of_the_units_is_created(program, tmp_path):
    (tmp_path / "etc").mkdir()
    sysusers = program("systemd-sysusers")
    plan = run(sysusers, "--dry-run", f"--root={tmp_path}", SYSTEMD / "stbfilter.sysusers").stderr
    for unit in UNITS:
        user = re.search(r"^User=(.+)", unit.read_text(), re.MULTILINE)[1]
        assert re.search(rf"Creating user '?{user}\b", plan)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_a_channels_command_can_reach_a_tuner(unit):
    settings = set(unit.read_text().splitlines())
    assert {"DeviceAllow=char-DVB rw", "SupplementaryGroups=video"} <= settings
    assert "PrivateDevices=yes" not in settings
