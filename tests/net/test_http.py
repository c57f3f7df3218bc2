import base64
import hashlib
import socket
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from stbfilter.config.channels import ChannelConfig
from stbfilter.net.address import parse_address
from stbfilter.net.urls import is_same_server
from tests.support.provider import Heard, Provider, outcome

STREAM = b"G" * 188_000
SIGNED = "/a%2fb/%7Ex//c,d.ts?acl=%2F*~hmac=a%3d%3D+b&e=%41|[1]"


async def test_a_stream_that_ends_is_asked_for_again_after_a_break():
    with Provider({"/1": STREAM}) as web:
        async with Heard(parse_address(web.url("/1"))) as heard:
            await heard.until(lambda: heard.input.counts["broken_connections"] == 2)
    assert b"".join(heard.told[: heard.told.index("break")]) == STREAM
    assert (heard.data, heard.input.counts) == (2 * STREAM, {"broken_connections": 2})
    assert heard.told.count("break") == 2


@pytest.mark.parametrize("password", ["secret", "пароль密码", "a%40b%2F"])
@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
async def test_a_password_in_any_script_opens_the_stream(scheme, password):
    plain = password.replace("%40", "@").replace("%2F", "/")

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def guarded(request):
        kind, _, proof = request.headers.get("Authorization", "").partition(" ")
        if kind == scheme == "Basic" and base64.b64decode(proof).decode() == f"me:{plain}":
            return STREAM
        if kind == scheme == "Digest":
            said = parse_keqv_list(parse_http_list(proof))
            middle = "n0", said["nc"], said["cnonce"], "auth"
            if said["response"] == md5(md5("me", "tv", plain), *middle, md5("GET", request.path)):
                return STREAM
        return 401, {"WWW-Authenticate": f'{scheme} realm="tv", qop=auth, nonce="n0"'}

    with Provider({"/stream/channelnumber/7": guarded}) as web:
        url = web.url("/stream/channelnumber/7?profile=pa%73s", f"me:{password}")
        assert (await outcome(parse_address(url)))[0] == STREAM


async def test_a_signed_address_is_sent_exactly_and_after_redirects_too():
    path = SIGNED.partition("?")[0]
    with Provider({path: STREAM, "/near": (302, {"Location": SIGNED})}) as web:
        web.pages["/far"] = 307, {"Location": web.url(SIGNED)}
        for start in (SIGNED, "/near", "/far"):
            assert (await outcome(parse_address(web.url(start))))[0] == STREAM
            assert web.requests[-1].path == SIGNED


async def test_secrets_stay_with_their_server_and_the_user_agent_goes_on():
    def challenge(request):
        return 401, {"WWW-Authenticate": 'Digest realm="tv", nonce="n"'}

    headers = {"User-Agent": "Box/1", "X-Key": "secret", "Cookie": "a=secret"}
    with Provider({"/2": challenge}, "127.0.0.2") as other, Provider() as home:
        home.pages["/1"] = 302, {"Location": other.url("/2")}
        await outcome(ChannelConfig(name="a", url=home.url("/1", "me:pw"), headers=headers).address)
    assert headers.items() <= dict(home.requests[0].headers).items()
    (request,) = other.requests
    assert request.headers["User-Agent"] == "Box/1"
    assert not {"Authorization", "X-Key", "Cookie"} & set(request.headers)


def test_only_the_same_host_and_port_or_its_tls_is_the_same_server():
    assert is_same_server("http://me@TV.example/a", "https://tv.example/b")
    for other in ("http://tv.example", "https://tv.example:8443", "https://cdn.tv.example"):
        assert not is_same_server("https://tv.example", other)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (401, "user and password"),
        (403, "right to stream"),
        (503, "no free tuner"),
        ("\n<!DOCTYPE html>", "a page"),
        ("#EXTM3U\n#EXTINF:-1,One\nhttp://127.0.0.1/1\n", "under 'playlists'"),
        ("#EXTM3U\n" + "#" * 9_000_000, "over the limit"),
        ((302, {"Location": "/1?key=secret"}), "in a circle"),
        ((302, {"Location": "file:///secret"}), "never opened"),
        ((200, {"Content-Length": 999}), "connection broke"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_an_answer_that_is_no_stream_is_explained(answer, cause):
    with Provider({"/1": answer}) as web:
        data, fault = await outcome(parse_address(web.url("/1?key=secret", "me:secret")))
    assert (data, cause in fault, "; " in fault, "secret" in fault) == (b"", True, True, False)


async def test_a_closed_port_and_a_port_without_tls_are_explained():
    with socket.socket() as closed, Provider() as web:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        assert "connection refused; check" in (await outcome(parse_address(url)))[1]
        url = web.url("/").replace("http", "https")
        assert "TLS failed; check" in (await outcome(parse_address(url)))[1]
