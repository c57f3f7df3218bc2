"""A channel's secrets, through showing and editing. Nothing is opened."""

import pytest

from stbfilter.config.channels import ChannelConfig
from stbfilter.panel.hidden import shown_address, whole_address, whole_headers
from stbfilter.panel.refusal import Refusal

SECRETIVE = [
    "http://me:hush@127.0.0.1:81/a.ts",
    "http://me:hush@[::1]:81",
    "http://127.0.0.1:81/live/me/hush/a.ts",
    "https://127.0.0.1:81/a.ts?key=hush&b=/c",
    "http://me:hu@sh@127.0.0.1:81/hush/a.ts|Cookie=hush",
    "rtsp://me:hush@127.0.0.1:81/hush/a",
    "rtmp://127.0.0.1:81/live/hush",
    "srt://127.0.0.1:81?passphrase=hush-hush-hush",
]


def channel(url, **settings):
    return ChannelConfig(name="a", url=url, **settings)


@pytest.mark.parametrize("url", [*SECRETIVE, "rtp://127.0.0.2@127.0.0.1:81"])
def test_a_new_port_keeps_all_that_was_hidden(url):
    shown = shown_address(channel(url))
    assert "hush" not in shown
    assert whole_address(shown, channel(url)) == url
    assert whole_address(shown.replace(":81", ":82"), channel(url)) == url.replace(":81", ":82")


@pytest.mark.parametrize("url", SECRETIVE)
def test_no_secret_moves_to_another_server_or_channel(url):
    shown = shown_address(channel(url))
    moved = shown.replace("127.0.0.1", "127.0.0.2").replace("[::1]", "127.0.0.2")
    for typed, old in [(moved, channel(url)), ("udp" + shown[shown.index(":") :], channel(url))]:
        with pytest.raises(Refusal, match="type the whole address"):
            whole_address(typed, old)
    with pytest.raises(Refusal):
        whole_address(shown, None)


def test_what_is_typed_over_a_mark_replaces_the_secret():
    old = channel("http://me:hush@127.0.0.1/hush/a.ts?hush")
    assert whole_address("http://127.0.0.1/…/b.ts?new", old) == "http://127.0.0.1/hush/b.ts?new"


def test_a_headers_value_is_kept_only_under_its_name_and_for_its_server():
    old = channel("http://127.0.0.1/a.ts", headers={"Cookie": "hush"})
    assert whole_headers({"cookie": "…"}, "https://127.0.0.1:2/b", old) == {"cookie": "hush"}
    for name, address in [("Referer", old.url), ("Cookie", "http://127.0.0.2/a.ts")]:
        with pytest.raises(Refusal, match=f"whole value of {name}"):
            whole_headers({name: "…"}, address, old)
