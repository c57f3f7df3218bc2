"""The settings that record a programme once."""

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from stbfilter.cli.check import command
from stbfilter.config.engine import engine_rules
from stbfilter.config.filters import FilterConfig
from tests.support import footage


def test_only_titles_and_credits_need_coverage_unless_it_is_set():
    settings = {
        "advert": {},
        "quiz": {"until": "credits", "after": "1h"},
        "credits": {},
        "film": {"after": "30m"},
        "any part": {"after": "30m", "min_coverage": 0},
        "counted": {"after": "30m", "record": False},
    }
    rules = engine_rules([FilterConfig(name=n, clip="a.mp4", **s) for n, s in settings.items()])
    needed = {name: rule.min_coverage for name, rule in rules.items()}
    assert needed == {"quiz": 0.7, "credits": 0.7, "film": 0.7, "any part": 0}


def test_until_needs_a_cap():
    with pytest.raises(ValidationError, match="'until' needs 'after'"):
        FilterConfig(name="quiz", clip="a.mp4", until="credits")


def test_check_names_a_misspelt_until(tmp_path):
    footage.still(tmp_path / "credits.jpg", 1)
    (tmp_path / "stbfilter.yaml").write_text(
        "state_dir: state\n"
        "filters:\n- {image: credits.jpg}\n"
        "- {name: quiz, image: credits.jpg, until: credts, after: 1h}"
    )
    result = CliRunner().invoke(command, ["--config", str(tmp_path / "stbfilter.yaml")])
    assert result.exit_code == 2
    assert (
        "until the filter 'credts', which does not exist; did you mean 'credits'?" in result.output
    )
