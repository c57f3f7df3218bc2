import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stbfilter import api
from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from tests.support.footage import video

PAGE = Path(__file__).parents[1] / "docs/python.md"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_page_s_examples_print_what_it_says(tmp_path, capsys):
    video("evening.ts", [(2, 3), (3, 4), (4, 3)])
    video("advert.mp4", [(3, 4)])
    for folder in ("archive", "state"):
        (tmp_path / folder).mkdir()
    (tmp_path / "stbfilter.yaml").write_text("state_dir: state")
    with closing(connect(tmp_path / "state")) as db, db:
        for number, (name, day) in enumerate([("advert", 30), ("advert", 31), ("other", 31)], 1):
            start = datetime(2027, 1, day, 18, tzinfo=UTC).timestamp()
            Event(number, "News", name, start, start + 4, 1, whole=True).save(db)
    examples = re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE.read_text(), re.S)
    names = {}
    for code, printed in examples:
        exec(code, names)
        assert capsys.readouterr().out == printed
    assert len(examples) == 5


def test_a_bad_option_is_a_usage_error():
    with pytest.raises(api.UsageError, match="sensitivity"):
        api.scan("evening.ts", clips="advert.mp4", sensitivity="keen")


def test_importing_it_loads_no_decoder_or_compiler():
    code = "import sys, stbfilter.api; print({'av', 'numba', 'numpy', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
