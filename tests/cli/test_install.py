"""Every installation here goes under a root folder of the test's own."""

import os

import pytest
from click.testing import CliRunner

from stbfilter.cli import installation
from stbfilter.cli.install import command
from stbfilter.cli.installation import Installation
from stbfilter.errors import StbfilterError, UsageError

WANTED = "etc/systemd/system/multi-user.target.wants"


def install(root, *arguments):
    done = CliRunner().invoke(command, ["--root", str(root), *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture
def root(tmp_path, program):
    program("systemd-sysusers")
    if os.geteuid():
        pytest.skip("giving a file to a group needs root")
    return tmp_path


def enabled(root):
    return sorted(path.stem for path in (root / WANTED).iterdir())


def test_a_dry_run_shows_the_steps_and_changes_nothing(tmp_path):
    assert f"write {tmp_path}/etc/stbfilter/stbfilter.yaml" in install(tmp_path, "--dry-run")
    assert not list(tmp_path.iterdir())


def test_one_command_installs_the_receiver_whatever_the_umask(root):
    before = os.umask(0o077)
    try:
        install(root)
    finally:
        os.umask(before)
    config = (root / "etc/stbfilter/stbfilter.yaml").stat()
    assert f"stbfilter:x:{config.st_gid}:" in (root / "etc/group").read_text()
    assert config.st_mode & 0o777 == 0o640
    assert (root / "etc/stbfilter").stat().st_mode & 0o777 == 0o755
    assert enabled(root) == ["stbfilter"]
    program = (root / "usr/local/bin/stbfilter").readlink()
    assert program.is_file()
    assert f"PATH={program.parent}:" in (root / "etc/systemd/system/stbfilter.service").read_text()
    assert "write" not in install(root)


def test_an_upgrade_renews_the_units_and_keeps_what_the_user_wrote(root):
    install(root)
    unit = root / "etc/systemd/system/stbfilter.service"
    own = [root / "etc/stbfilter/stbfilter.yaml", root / "etc/sysctl.d/60-stbfilter.conf"]
    shipped = unit.read_text()
    for path in [unit, *own]:
        path.write_text("# mine\n")
    install(root)
    assert unit.read_text() == shipped
    assert {path.read_text() for path in [*own, unit.with_suffix(".service.old")]} == {"# mine\n"}


def test_the_head_end_waits_for_its_channels(root):
    assert "put your channels in" in install(root, "headend")
    assert "put your channels in" in install(root)
    assert not (root / WANTED).exists()
    (root / "etc/stbfilter/headend.yaml").write_text("channels: []\n")
    install(root)
    assert enabled(root) == ["stbfilter-headend"]


def test_a_live_system_is_restarted_even_where_sysctl_is_refused(root, monkeypatch):
    install(root)
    (tools := root / "tools").mkdir()
    for name, status in {"systemctl": 0, "systemd-sysusers": 0, "sysctl": 1}.items():
        (tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {root}/ran\nexit {status}\n')
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    live = Installation(root, is_live=True)
    for step in live.steps([]):
        step.take()
    assert (root / "ran").read_text().splitlines()[-3:] == [
        f"systemctl {words}" for words in ("daemon-reload", "enable stbfilter", "restart stbfilter")
    ]
    assert any("on the host" in note for note in live.notes)
    (tools / "systemctl").unlink()
    with pytest.raises(StbfilterError, match="systemctl is missing"):
        live.steps([])[-1].take()


def test_programs_that_the_service_could_not_start_are_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    monkeypatch.setattr(installation, "_programs", lambda: tmp_path)
    with pytest.raises(UsageError, match="/opt/stbfilter"):
        installation.require_reachable()
