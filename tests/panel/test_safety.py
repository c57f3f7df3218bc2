"""Logins and guards, against the real daemon."""

import re
import subprocess
from contextlib import closing

import pytest
import requests

from stbfilter.panel.server import ROUTES
from stbfilter.storage.database import connect
from stbfilter.storage.definitions import stored_channels
from tests.support.panel import free_address, receiving
from tests.support.receiver import wait_for


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("receiver")
    dead = [{"name": name, "url": free_address()} for name in ("dead", "gone")]
    with receiving(folder, panel={"behind_proxy": True}, channels=dead) as running:
        yield running


@pytest.fixture
def stranger(receiver, request):
    """A client with no token, whom the proxy gives an address of its own."""
    with requests.Session() as session:
        session.trust_env = False
        session.headers["X-Forwarded-For"] = request.node.name
        yield lambda method, path, **options: session.request(
            method, receiver.url + path, **options
        )


def test_without_a_login_everything_but_the_login_page_answers_401(stranger):
    guarded = [(r.method, re.sub(r"{\w+}", "1", r.path[1:])) for r in ROUTES if not r.public]
    for method, path in [*guarded, ("GET", "api/openapi.json"), ("GET", "api/unknown")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert stranger(method, path, headers=headers).status_code == 401, path

    assert {route.path for route in ROUTES if route.public} == {
        "/healthz",
        "/session",
        *(f"/proof/{{code}}/{name}" for name in ("clip.mp4", "picture.jpg")),
    }
    assert list(stranger("GET", "healthz").json()) == ["status"]
    assert "script-src 'self';" in stranger("GET", "").headers["Content-Security-Policy"]


def test_the_first_password_logs_in_and_logging_out_ends_the_session(receiver, stranger):
    answer = stranger("POST", "session", json={"password": receiver.passwords[0]})
    cookie = answer.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and "Path" not in cookie
    assert stranger("GET", "api/channels").ok

    stranger("DELETE", "session")

    assert stranger("GET", "api/channels", cookies=answer.cookies).status_code == 401


def test_after_five_wrong_passwords_even_the_right_one_must_wait(receiver, stranger):
    guesses = [*"abcde", receiver.passwords[0]]
    answers = [stranger("POST", "session", json={"password": guess}) for guess in guesses]

    assert [answer.status_code for answer in answers] == [401] * 5 + [429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 300


def test_a_link_logs_in_once(receiver, stranger):
    body = {"code": receiver.credentials.new_login_code()}
    assert [stranger("POST", "session", json=body).status_code for _ in "12"] == [204, 401]


def test_a_revoked_token_fails_at_once(receiver, stranger):
    headers = {"Authorization": f"Bearer {receiver.credentials.add_token('brief')}"}
    assert stranger("GET", "metrics", headers=headers).ok
    receiver.credentials.revoke_token("brief")
    assert stranger("GET", "metrics", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 404),
        ({"Origin": "https://tv.example", "X-Forwarded-Host": "tv.example"}, 404),
    ],
)
def test_another_site_cannot_use_a_browsers_login(receiver, stranger, headers, status):
    stranger("POST", "session", json={"code": receiver.credentials.new_login_code()})
    assert stranger("DELETE", "api/channels/absent", headers=headers).status_code == status


def test_the_cookie_is_secure_behind_a_proxy_that_encrypts(receiver, stranger):
    body, headers = {"code": receiver.credentials.new_login_code()}, {"X-Forwarded-Proto": "https"}
    assert "Secure" in stranger("POST", "session", json=body, headers=headers).headers["Set-Cookie"]


def test_the_api_takes_no_path_for_a_channel_or_an_example(receiver):
    file = receiver.credentials.path
    for url in (str(file), file.as_uri(), "-", f"concat:{file}"):
        assert receiver.post("api/channels", json={"name": "a", "url": url}).status_code == 422
    for field in ("example", "image", "clip"):
        assert receiver.post("api/filters", json={"name": "a", field: str(file)}).status_code == 422
    assert not receiver.get("static/..%2Fserver.py").ok


def test_a_secret_in_an_address_is_kept_but_never_shown(receiver):
    body = {"name": "iptv", "url": "http://me:hush@127.0.0.1:9/a.ts?key=hush", "enabled": False}
    receiver.call("POST", "api/channels", json=body)
    receiver.call("PATCH", "api/channels/iptv", json={"program": 3})

    assert "hush" not in receiver.get("api/channels").text + receiver.get("metrics").text
    (entry,) = receiver.call("POST", "api/playlists", data=f"#EXTVLCOPT:program=3\n{body['url']}")[
        "entries"
    ]
    assert entry["present"]


def test_neither_a_call_nor_a_playlist_can_set_a_command(receiver):
    plain = {"name": "plain", "url": "udp://127.0.0.1:9", "enabled": False}
    receiver.call("POST", "api/channels", json=plain)
    command = {"name": "run", "command": ["true"]}
    answers = [
        receiver.post("api/channels", json=command),
        receiver.post("api/imports", json={"channels": [command]}),
        receiver.patch("api/channels/plain", json={"command": ["true"], "url": ""}),
    ]
    assert [answer.status_code for answer in answers] == [422] * 3
    assert not receiver.call("POST", "api/playlists", data="#EXTINF:0,a\npipe://true")["entries"]


def test_an_import_keeps_a_playlists_headers_and_hides_them(receiver):
    playlist = "#EXTINF:0,kodi\n#EXTVLCOPT:http-user-agent=hush\nhttp://127.0.0.1:9/b.ts"
    (entry,) = receiver.call("POST", "api/playlists", data=playlist)["entries"]
    channel = {"name": "kodi", "url": entry["url"], "enabled": False}
    receiver.call("POST", "api/imports", json={"channels": [channel]})
    shown = receiver.read("api/channels/kodi")
    receiver.call("PATCH", "api/channels/kodi", json={"url": shown["url"].replace(":9", ":7")})

    assert "hush" not in str(shown)
    with closing(connect(receiver.state_dir)) as db:
        (stored,) = (one for one in stored_channels(db) if one.name == "kodi")
    assert stored.address.url == "http://127.0.0.1:7/b.ts"
    assert dict(stored.address.headers) == {"User-Agent": "hush"}


def test_dead_channels_are_an_alarm(receiver, stranger):
    (alarm,) = wait_for(lambda: receiver.read("api/alarms")["alarms"])
    assert "2 of 2" in alarm
    assert stranger("GET", "healthz").json() == {"status": "alarm"}


def test_tls_and_public_metrics_and_no_trust_in_forwarded_addresses(program, tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=panel"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    arguments = [program("openssl"), *request.split(), *files.split()]
    subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)
    panel = {"tls_cert": "cert.pem", "tls_key": "key.pem", "metrics_public": True}

    with receiving(tmp_path, panel) as receiver:
        receiver.verify = str(tmp_path / "cert.pem")
        del receiver.headers["Authorization"]
        assert receiver.url.startswith("https://")
        assert receiver.read("healthz") == {"status": "ok"}
        assert "stbfilter_uptime_seconds" in receiver.get("metrics").text
        login = receiver.post("session", json={"password": receiver.passwords[0]})
        assert "Secure" in login.headers["Set-Cookie"]
        guesses = [
            receiver.post("session", json={"code": "x"}, headers={"X-Forwarded-For": address})
            for address in "123456"
        ]
        assert guesses[-1].status_code == 429
