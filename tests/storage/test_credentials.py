import os
import time

import pytest
from click.testing import CliRunner

from stbfilter.cli.main import stbfilter
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.storage import credentials as module
from stbfilter.storage.credentials import Credentials


@pytest.fixture
def credentials(tmp_path):
    return Credentials(tmp_path / "state")


@pytest.fixture
def run(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("state_dir: state\n")

    def invoke(command, typed=None):
        arguments = [*command.split(), "--config", str(config)]
        result = CliRunner().invoke(stbfilter, arguments, typed, catch_exceptions=False)
        return result.output.strip()

    return invoke


def test_no_secret_is_stored_and_nobody_else_can_read_the_hashes(credentials):
    credentials.set_password("correct horse")
    secrets = [credentials.log_in("correct horse"), credentials.add_token("x"), "correct horse"]

    assert not any(secret in credentials.path.read_text() for secret in secrets)
    assert credentials.path.stat().st_mode & 0o077 == 0


def test_nothing_logs_in_before_there_is_a_password(credentials):
    assert credentials.log_in("") is None
    assert not credentials.accepts("session", "")


def test_a_new_password_ends_sessions_and_links_but_not_tokens(credentials, run):
    old = run("password")
    session, code = credentials.log_in(old), credentials.new_login_code()
    token = run("token add grafana")
    assert credentials.accepts("session", session)

    run("password --ask", "pässword of mine\r\n")

    assert credentials.log_in(old) is None
    assert credentials.log_in("pässword of mine")
    assert not credentials.accepts("session", session)
    assert credentials.redeem(code) is None
    assert credentials.accepts("token", token)


def test_a_short_password_is_refused(credentials):
    with pytest.raises(UsageError, match="8 to"):
        credentials.set_password("1234")


def test_one_kind_of_secret_does_not_pass_for_another(credentials):
    token, code = credentials.add_token("x"), credentials.new_login_code()
    assert not credentials.accepts("session", code)
    assert credentials.redeem(token) is None
    credentials.log_out(token)
    assert credentials.accepts("token", token)


def test_sessions_expire_and_their_number_is_bounded(credentials, monkeypatch):
    monkeypatch.setattr(module, "MAX_OF_A_KIND", 3)
    sessions = [credentials.redeem(credentials.new_login_code()) for _ in range(4)]
    assert [credentials.accepts("session", one) for one in sessions] == [False, True, True, True]

    later = time.time() + module.SESSION_LIFE_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not credentials.accepts("session", sessions[-1])


def test_tokens_are_listed_and_revoked_by_name(credentials, run):
    first, second = run("token add one"), run("token add two")
    with pytest.raises(UsageError, match="called 'one'"):
        run("token add one")

    run("token revoke one")

    assert run("token list").split()[1:] == ["two"]
    assert [credentials.accepts("token", token) for token in (first, second)] == [False, True]
    with pytest.raises(UsageError, match="no token"):
        run("token revoke one")


def test_a_damaged_file_admits_nobody_and_says_what_to_do(credentials):
    token = credentials.add_token("x")
    credentials.path.write_text("{")
    with pytest.raises(StbfilterError, match="stbfilter password"):
        credentials.accepts("token", token)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to give a file away")
def test_a_change_made_as_root_stays_readable_by_the_service(credentials):
    credentials.path.parent.mkdir()
    os.chown(credentials.path.parent, 1234, 1234)
    credentials.add_token("x")
    assert {file.stat().st_uid for file in credentials.path.parent.iterdir()} == {1234}
