"""`before-sound.ts` is generated footage, annotated by a head-end that sent no sound."""

from pathlib import Path

import pytest

from stbfilter import api
from stbfilter.media.analyser import Analyser
from tests.support import footage


def test_a_stream_annotated_without_sound_still_matches_by_picture(tmp_path, monkeypatch):
    clip = footage.video(tmp_path / "advert.mp4", [(3, 4)], size=(160, 90))
    monkeypatch.delattr(Analyser, "analyse")
    (airing,) = api.scan([Path(__file__).with_name("before-sound.ts")], clips=[clip])
    assert (airing.start_s, airing.end_s) == pytest.approx((2, 6), abs=0.25)
