import logging
import os
import socket

import pytest

from stbfilter.service import systemd
from stbfilter.service.journal import LineFormatter


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_each_assignment_on_its_own_line(abstract, tmp_path, monkeypatch):
    path = str(tmp_path / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + path)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + path)
        systemd.notify("READY=1", "STATUS=News\nSTOPPING=1")
        assert manager.recv(100) == b"READY=1\nSTATUS=News STOPPING=1"


def test_only_the_watched_process_feeds_the_watchdog(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "30000000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))
    assert systemd.watchdog_period_s() == 10
    monkeypatch.setenv("WATCHDOG_PID", str(os.getppid()))
    assert systemd.watchdog_period_s() is None


def test_a_log_line_has_its_priority_and_no_secret_or_control_character():
    message = "News\n<0>\x1b[2J lost http://me:secret@box/7"
    record = logging.makeLogRecord({"msg": message, "levelno": logging.WARNING})
    assert LineFormatter(journal=True).format(record) == r"<4>News\n<0>\x1b[2J lost http://box/7"
