import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.support.footage import video

STBFILTER = [sys.executable, "-c", "from stbfilter.cli.main import main; main()"]


@contextmanager
def demo(*arguments):
    command = [*STBFILTER, "demo", "--seconds", "120", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(process, pattern):
    return next(found for line in process.stdout if (found := re.search(pattern, line)))


def survivors(processes):
    _, alive = psutil.wait_procs(processes, timeout=0)
    for _ in range(300):
        with suppress(psutil.NoSuchProcess):
            if all(process.status() == psutil.STATUS_ZOMBIE for process in alive):
                return []
        _, alive = psutil.wait_procs(alive, timeout=0.1)
    return alive


@pytest.mark.thorough
def test_the_demo_records_its_advert_and_leaves_nothing_running(tmp_path):
    with demo("--state-dir", tmp_path) as process:
        link = read_until(process, r"http://127\S+/login#\S+")[0]
        assert build_opener(ProxyHandler({})).open(link).status == 200
        read_until(process, r"Valley One +advert is on")
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        config = read_until(process, r"stbfilter events --config (.+)")[1]
        assert process.wait() == 0
    assert len(children) >= 2 and survivors(children) == []
    listed = subprocess.check_output([*STBFILTER, "events", "--json", "--config", config])
    first = json.loads(listed.splitlines()[0])
    assert (first["channel"], first["filter"], first["open"]) == ("Valley One", "advert", False)
    assert first["recording"].startswith(str(tmp_path / "recordings"))


def test_a_users_video_is_found_and_a_killed_demo_takes_its_processes_along(tmp_path):
    with demo(video(tmp_path / "No.mp4", [(1, 3)], fps=10), "--state-dir", tmp_path) as process:
        read_until(process, "No clip is on")
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(children) >= 2 and survivors(children) == []


def test_a_real_receivers_state_is_left_alone(tmp_path):
    (tmp_path / "stbfilter.db").touch()
    result = subprocess.run([*STBFILTER, "demo", "--state-dir", tmp_path], capture_output=True)
    assert result.returncode == 2 and b"real receiver" in result.stderr
