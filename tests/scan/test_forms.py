"""Examples and sources in the less usual forms that people bring."""

import subprocess

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from stbfilter import api
from stbfilter.scan.reading import read_file
from tests.support.examples import silence, write
from tests.support.footage import BLACK, SIZE, frames, picture, still, tune, video


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def ffmpeg(program):
    return lambda line: subprocess.run(
        [program("ffmpeg"), "-v", "error", *line.split()], check=True
    )


def aired(pictures):
    """A source in which they start at 1 s."""
    shown = [*frames([(8, 1)], fps=10), *pictures, *frames([(9, 1)], fps=10)]
    return write("air.mkv", shown, codec="ffv1", pixels="yuv444p")


def assert_once(airings, start_s, end_s):
    [airing] = airings
    assert (airing.start_s, airing.end_s) == pytest.approx((start_s, end_s), abs=0.25)
    assert airing.whole is not False


def test_a_frame_lasts_as_long_as_it_is_shown():
    opening, closing = list(frames([(1, 2)], fps=10)), list(frames([(2, 2)], fps=10))
    times_s = [*np.arange(21) / 10, *(6 + np.arange(20) / 10)]
    steady = write("steady.mkv", [*opening, *[picture(3)] * 40, *closing])
    variable = write("variable.mkv", [*opening, picture(3), *closing], times_s=times_s)
    assert_once(api.scan(steady, clips=variable), 0, 8)
    assert_once(api.scan(variable, clips=steady), 0, 8)
    assert_once(api.scan(variable, images=still("held.png", 3)), 2, 6)


def test_a_gif_that_ends_on_a_held_frame_keeps_its_length():
    opening = list(frames([(1, 2)], fps=10))
    first, *rest = map(Image.fromarray, opening)
    first.save("a.gif", append_images=rest, duration=[100] * 19 + [5100])
    assert_once(api.scan(aired([*opening, *[opening[-1]] * 50]), clips="a.gif"), 1, 8)


def test_a_cover_picture_is_not_taken_for_the_video(ffmpeg):
    still("cover.jpg", 5, size=(640, 360))
    clip = write("clip.mkv", frames([(1, 3)], fps=10))
    ffmpeg("-i cover.jpg -i clip.mkv -map 0 -map 1 -c copy covered.mkv")
    assert_once(api.scan("covered.mkv", clips=clip), 0, 3)


def logo(colour, shift=0):
    image = Image.new("RGBA", SIZE)
    ImageDraw.Draw(image).text((130 + shift, 80), "ACME", colour, ImageFont.load_default(60), "mm")
    return image


def on(ground, image):
    return np.array(Image.alpha_composite(Image.new("RGBA", SIZE, ground), image).convert("RGB"))


@pytest.mark.parametrize(
    ("colour", "ground"),
    [
        ("black", "white"),
        ("black", "#404040"),
        ("navy", "white"),
        ("red", "black"),
        ("red", "#eee"),
    ],
)
def test_artwork_with_transparency_is_found_on_a_light_or_a_dark_ground(colour, ground):
    logo(colour).save("logo.png")
    assert_once(api.scan(aired([on(ground, logo(colour))] * 20), images="logo.png"), 1, 3)
    moving = [logo(colour, 2 * tick) for tick in range(30)]
    clip = write("sting.mov", map(np.array, moving), codec="png", pixels="rgba")
    assert_once(api.scan(aired(on(ground, each) for each in moving), clips=clip), 1, 4)


def test_a_coloured_card_with_a_box_and_a_circle_is_accepted_and_found():
    card = Image.new("RGB", SIZE, "#fadf3b")
    ImageDraw.Draw(card).rectangle((55, 60, 265, 120), "#7899e9")
    ImageDraw.Draw(card).circle((50, 22), 14, "#c02020")
    card.save("card.png")
    assert_once(api.scan(aired([np.array(card)] * 20), images="card.png"), 1, 3)


def test_psd_dpx_and_a_gif_that_opens_on_black_are_read_as_pictures(ffmpeg, tmp_path):
    rgb = picture(3)
    header = b"8BPS\0\1" + bytes(6) + b"\0\3" + np.array(rgb.shape[:2], ">u4").tobytes()
    planes = rgb.transpose(2, 0, 1).tobytes()
    (tmp_path / "psd.psd").write_bytes(header + b"\0\x08\0\3" + bytes(14) + planes)
    ffmpeg(f"-i {still('a.png', 3)} dpx.dpx")
    opening = Image.fromarray(picture(BLACK))
    opening.save("gif.gif", append_images=[Image.fromarray(rgb)], duration=[900, 200])
    found = api.scan(aired([rgb] * 20), images=["psd.psd", "dpx.dpx", "gif.gif"])
    assert sorted(airing.filter for airing in found) == ["dpx", "gif", "psd"]


def test_dnxhr_in_mxf_is_recorded(ffmpeg):
    video("a.mp4", [(2, 1), (3, 2), (4, 2)], sound=True)
    ffmpeg("-i a.mp4 -c:v dnxhd -profile:v dnxhr_lb -pix_fmt yuv422p -ar 48000 a.mxf")
    clip = video("clip.mp4", [(3, 2)])
    [airing] = api.scan("a.mxf", clips=clip, record="found", before_s=0.5, after_s=0)
    with av.open(airing.recording) as container:
        assert container.streams.video[0].codec_context.name == "dnxhd" and container.streams.audio
    assert_once(api.scan(airing.recording, clips=clip), 0.5, 2.5)


def test_a_sound_is_found_in_an_audio_file_or_a_video_and_recorded():
    jingle = write("jingle.wav", [], np.concatenate([silence(1), tune(2, 4)]))
    samples = np.concatenate([tune(1, 3), tune(2, 4), tune(3, 3)])
    television = write("tv.mkv", frames([(1, 10)], fps=10), samples)
    for source in (write("radio.wav", [], samples), television):
        airings = api.scan(source, sounds=jingle, record="found", before_s=1, after_s=0)
        assert_once(airings, 3, 7)
        assert_once(api.scan(airings[0].recording, sounds=jingle), 1, 5)


def test_a_source_with_nothing_to_compare_is_not_said_to_hold_no_airing():
    sound, mute = write("a.wav", [], tune(2, 2)), write("mute.mkv", frames([(1, 2)], fps=10))
    with pytest.raises(api.StbfilterError, match=r"mute\.mkv has no sound"):
        api.scan(mute, sounds=sound)
    with pytest.raises(api.StbfilterError, match=r"a\.wav holds no video"):
        api.scan(sound, clips=mute)


def test_a_frame_that_is_held_for_minutes_has_every_s_frame():
    source = write("slides.mkv", [picture(1), picture(2)], times_s=[0, 150])
    times_s = np.concatenate([stretch.frames["time_s"] for stretch in read_file(source)])
    assert times_s[:751] == pytest.approx(np.arange(751) / 5)
