import pytest

from stbfilter.ts.psi import AC3, ADTS, DIGICIPHER_VIDEO, LATM, PRIVATE_PES, Pmt, Stream
from stbfilter.ts.stream_types import name_stream


def spoken(pid, language, audio_type=0, more=b""):
    return Stream(0x04, pid, b"\x0a\x04" + language + bytes([audio_type]) + more)


@pytest.mark.parametrize(
    ("stream", "codec"),
    [
        (Stream(0x03, 1), "mp3"),
        (Stream(ADTS, 1), "aac"),
        (Stream(LATM, 1), "aac_latm"),
        (Stream(AC3, 1), "ac3"),
        (Stream(PRIVATE_PES, 1, b"\x6a\x01\x00"), "ac3"),
        (Stream(PRIVATE_PES, 1, b"\x05\x04AC-3\x7a\x01\x00"), "eac3"),
        (Stream(PRIVATE_PES, 1, b"\x56\x00"), None),
    ],
)
def test_sound_is_known_by_its_type_or_its_descriptors(stream, codec):
    assert Pmt(1, 1, (stream,)).sound() == (codec and (1, codec))


@pytest.mark.parametrize(
    ("languages", "pid"), [((), 3), ({"de", "deu", "ger"}, 4), ({"eng"}, 3), ({"fin"}, 3)]
)
def test_the_main_sound_is_in_the_language_asked_for_and_is_no_description(languages, pid):
    described = spoken(1, b"eng", 3), spoken(2, b"ger", more=b"\x7f\x02\x06\x84")
    pmt = Pmt(1, 1, (*described, spoken(3, b"eng"), spoken(4, b"GER")))
    assert pmt.sound(languages).pid == pid


@pytest.mark.parametrize(("descriptors", "kind"), [(b"", "video"), (b"\x05\x04HDMV", "sound")])
def test_stream_type_0x80_is_video_except_on_a_disc(descriptors, kind):
    pmt = Pmt(1, 1, (stream := Stream(DIGICIPHER_VIDEO, 1),), descriptors)
    assert (name_stream(stream, descriptors).kind, bool(pmt.video)) == (kind, kind == "video")
