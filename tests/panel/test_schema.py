"""Schemathesis against the real daemon.

It makes up channel addresses, which the daemon joins, so it runs in a namespace.
"""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from stbfilter.storage.recordings import Recording
from tests.support import footage
from tests.support.namespace import in_namespace
from tests.support.panel import receiving

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,ignored_auth"
)


def add_history(receiver, video):
    """So that the likeliest ids exist."""
    now = time.time() - 100
    with closing(connect(receiver.state_dir)) as db:
        for key in (0, 1):
            Recording(key, "0", str(video), now, now + 2, video.stat().st_size, open=True).save(db)
            Event(key, "0", "0", now, now + 1, 0.5, recording_id=key).save(db)


@pytest.mark.thorough
@in_namespace
def test_the_api_keeps_to_its_document_whatever_it_is_sent(tmp_path):
    with receiving(tmp_path) as receiver:
        add_history(receiver, footage.video(tmp_path / "recording.ts", [(1, 2)]))
        receiver.add_filter("0", footage.still(tmp_path / "still.jpg", 1))
        options = (
            f"--url {receiver.url} --checks {CHECKS} --exclude-path /api/stream "
            "--phases examples,fuzzing --max-examples 6 --seed 1 --generation-database none "
            "--suppress-health-check all --request-timeout 120"
        )
        run = subprocess.run(
            [
                *(sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()"),
                *("run", f"{receiver.url}api/openapi.json", *options.split()),
                *("--header", f"Authorization: Bearer {receiver.token}"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout + run.stderr
