from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.config.channels import ChannelConfig
from stbfilter.errors import UsageError
from stbfilter.net.address import parse_address, redact


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("udp://239.1.1.1:5000", "udp://239.1.1.1:5000"),
        (" UDP://@239.1.1.1:5000/\r\n", "udp://239.1.1.1:5000"),
        ("igmp://239.1.1.1:5000", "udp://239.1.1.1:5000"),
        ("rtp://192.0.2.7@232.1.1.2:5000", "rtp://192.0.2.7@232.1.1.2:5000"),
        ("rtp://192.0.2.7:9@232.1.1.2:5000", "rtp://192.0.2.7@232.1.1.2:5000"),
        ("udp://0.0.0.0@239.1.1.1:5000", "udp://239.1.1.1:5000"),
        ("udp://232.1.1.2:5000?sources=192.0.2.7&fifo_size=9", "udp://192.0.2.7@232.1.1.2:5000"),
        ("udp://@[FF15::1]:5000", "udp://[ff15::1]:5000"),
        ("udp://[2001:db8::7]@[ff35::1]:5000", "udp://[2001:db8::7]@[ff35::1]:5000"),
        ("udp://2001:db8::7@[ff35::1]:5000", "udp://[2001:db8::7]@[ff35::1]:5000"),
        ("udp://@:5000", "udp://0.0.0.0:5000"),
        ("udp://localhost:5000", "udp://127.0.0.1:5000"),
        ("HTTP://box:4022/stream", "http://box:4022/stream"),
    ],
)
def test_addresses_as_playlists_and_players_write_them_are_accepted(text, meaning):
    assert str(parse_address(text)) == meaning


@pytest.mark.parametrize("zone", ["%eth1", "%25eth1"])
def test_an_ipv6_zone_names_the_interface(zone):
    address = parse_address(f"udp://[ff02::5{zone}]:5000")
    assert (address.host, address.interface) == (ip_address("ff02::5"), "eth1")


def test_ffmpeg_options_give_the_interface_and_ttl():
    address = parse_address("udp://239.1.1.1:5000?localaddr=192.0.2.1&ttl=4")
    assert (address.interface, address.ttl) == ("192.0.2.1", 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("239.1.1.1:5000", "not a stream address"),
        ("/etc/passwd", "not a stream address"),
        ("file:///etc/passwd", "file:// is not supported"),
        ("udp://239.1.1.1", "no port"),
        ("udp://239.1.1.1:70000", "port must be"),
        ("udp://239.1.1.256:5000", "not an IP address"),
        ("udp://239.010.1.1:5000", "leading zeros"),
        ("udp://ff15::1:5000", "brackets"),
        ("udp://239.1.1.1@192.0.2.7:5000", "source@group"),
        ("udp://192.0.2.7@[ff35::1]:5000", "both"),
        ("udp://239.1.1.1:5000\u200b", "invisible"),
        ("http://box/live.mpd", "playlist"),
        ("http://me:pass/word@box/live", "password"),
        ("http://box/" + "x" * 3000, "longer"),
    ],
)
def test_a_wrong_address_is_refused_with_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_address(text)


@pytest.mark.parametrize(
    "url",
    [
        "http://me:secret@box:9981/stream/channel/7",
        "http://me:p@secret@box/7",
        "http://box/stream?auth=secret",
        "http://box/stream?user=me@example.org&password=secret",
        "https://box/live/me/secret/7.ts",
    ],
)
def test_credentials_are_never_shown(url):
    address = parse_address(url)
    assert address.url == url
    assert "secret" not in f"{address} {address!r} {redact(f'cannot open {url} now')}"


@given(
    st.sampled_from(["udp://", "rtp://", "http://", ""]), st.text("0129.:@[]%/?=&fx ", max_size=30)
)
def test_any_text_is_read_or_refused(scheme, rest):
    try:
        assert str(parse_address(scheme + rest)).startswith(scheme)
    except UsageError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "url",
    [
        "http://box/1.ts|User-Agent=Box 1&Cookie=secret",
        "https://box/a b/secret/1.m3u8",
        "rtmp://box/live/secret",
        "rtsp://box/user=admin&password=secret.sdp",
        "srt://box:9000?streamid=#!::u=secret&passphrase=secret-secret",
    ],
)
def test_no_scheme_shows_a_secret(url):
    channel = ChannelConfig(name="a", url=url)
    assert "secret" not in f"{channel!r} {channel.address!r} {channel.shown_address}"
    assert "…" in channel.shown_address


def test_srt_options_are_read_as_ffmpeg_and_srt_live_transmit_write_them():
    address = parse_address("srt://box:9000?streamid=#!::r=a+b,m=request&latency=200000")
    assert (address.options["streamid"], address.latency_ms) == ("#!::r=a+b,m=request", 200)
    assert (address.listens, parse_address("srt://:9000?latency=200").listens) == (False, True)
