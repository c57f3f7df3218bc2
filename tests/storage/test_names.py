import re
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.config.receiver import DEFAULT_FILE_NAME
from stbfilter.storage.names import create_new, recording_stem, safe_name

START = datetime(2027, 1, 31, 18, 5, 9).timestamp()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("北京卫视 HD", "北京卫视 HD"),
        ("../../etc/passwd", "_.._etc_passwd"),
        ('What? A "quiz": 2.', "What_ A _quiz__ 2"),
        ("NUL", "_NUL"),
        ("com1.news", "_com1.news"),
        ("-rf", "rf"),
        ("a\x1b[2J\u202eb\n", "a_[2J_b"),
        ("..", "_"),
    ],
)
def test_hostile_and_non_latin_names_are_made_safe(text, name):
    assert safe_name(text) == name


def test_templates():
    assert recording_stem(DEFAULT_FILE_NAME, "A/B", "{x}", None, START) == (
        "A_B/2027-01-31_18-05-09_{x}"
    )
    assert recording_stem("{year}/{month}/{title}.ts", "", "", "Quiz", START) == "2027/01/Quiz"


@given(
    st.lists(st.text(max_size=400) | st.sampled_from(["..", "語" * 300]), min_size=3, max_size=3)
)
def test_any_names_give_a_portable_path_inside_the_folder(names):
    parts = recording_stem("{channel}/{filter}{title}{channel}/{title}", *names, START).split("/")
    assert len(parts) == 3
    for part in parts:
        assert 0 < len(part.encode()) <= 130
        assert not re.search(r'[\x00-\x1f\\:*?"<>|]|^[.-]|[. ]$', part)


def test_a_link_in_the_way_is_not_followed(tmp_path):
    (tmp_path / "a.ts").symlink_to(tmp_path / "elsewhere")
    file, path = create_new(tmp_path, "a")
    file.close()
    assert path.name == "a-2.ts" and not (tmp_path / "elsewhere").exists()
