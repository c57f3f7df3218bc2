"""The API, against the real daemon and a live channel."""

import csv
import io
import json
import socket
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from stbfilter.storage.database import connect
from stbfilter.storage.events import Event
from tests.support import footage
from tests.support.panel import ADVERT, OTHER, broadcasting, free_address, receiving
from tests.support.receiver import wait_for

CHANNEL = '=News "1/2" <b>{é}'
SHORT = {"before_s": 1, "after_s": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("api")


@pytest.fixture(scope="module")
def receiver(folder):
    footage.still(folder / "listed.jpg", OTHER)
    filters = [{"image": "listed.jpg"}, {"image": "missing.jpg"}]
    channels = [{"name": "Silent", "url": free_address()}]
    with (
        broadcasting(folder) as address,
        receiving(folder, channels=channels, filters=filters) as running,
    ):
        running.call("POST", "api/channels", json={"name": CHANNEL, "url": address})
        running.add_filter("advert", footage.video(folder / "ad.mp4", [(ADVERT, 4)]), **SHORT)
        running.add_filter("logged", footage.still(folder / "card.png", 3, 1), record=False)
        yield running


@pytest.fixture(scope="module")
def airing(receiver):
    """A whole airing of the advert, whose recording has ended."""

    def ended():
        recordings = receiver.read("api/recordings")["items"]
        closed = {recording["id"] for recording in recordings if not recording["open"]}
        events = receiver.read("api/events", filter="advert")["items"]
        return next((e for e in events if e["whole"] and e["recording_id"] in closed), None)

    return wait_for(ended)


def resembles(response, seed, times_s):
    assert response.headers["Content-Type"] == "image/jpeg", response.text
    picture = np.asarray(Image.open(io.BytesIO(response.content)).resize(footage.SIZE), int)
    return min(np.abs(picture - footage.picture(seed, t)).mean() for t in times_s) < 10


def test_the_stream_tells_of_an_event_as_it_starts_and_ends(receiver):
    seen = {}
    with receiver.get("api/stream", stream=True) as response:
        for line in response.iter_lines():
            if line.startswith(b"data:") and (event := json.loads(line[5:])).get("filter"):
                if seen.get(event["id"]) and not event["open"]:
                    break
                seen[event["id"]] = event["open"]
    assert receiver.read(f"api/events/{event['id']}")["channel"] == CHANNEL


def test_channels_show_their_state_and_the_cause_of_trouble(receiver, airing):
    live = receiver.read(f"api/channels/{quote(CHANNEL, safe='')}")
    assert (live["state"], live["origin"], live["cause"]) == ("watching", "panel", "")
    assert live["bit_rate_bps"] > 0

    def troubled():
        (channel,) = receiver.read("api/channels", troubled=True, strip_hours=1)["items"]
        return channel["state"] == "no signal" and channel

    silent = wait_for(troubled)
    assert silent["cause"] and silent["remedy"]
    assert [piece["watched"] for piece in silent["strip"]] == pytest.approx([0] * 48, abs=1e-3)
    assert receiver.read("api/channels", search="NEWS", strip_hours=1)["items"][0]["strip"][-1][
        "watched"
    ]
    assert receiver.get("api/snapshots/Silent").status_code == 409


def test_pictures_show_the_channel_the_example_and_what_aired(receiver, airing):
    anywhen = np.arange(0, 4, 0.08)
    snapshot = receiver.get(f"api/snapshots/{quote(CHANNEL, safe='')}")
    assert any(resembles(snapshot, seed, anywhen) for seed in (1, ADVERT, 3))
    assert resembles(receiver.get("api/filter-pictures/advert"), ADVERT, anywhen)
    assert resembles(receiver.get(f"api/events/{airing['id']}/picture"), ADVERT, anywhen)
    moment = {"at_s": airing["recording_offset_s"] + 2}
    thumbnail = receiver.get(f"api/recordings/{airing['recording_id']}/picture", params=moment)
    assert resembles(thumbnail, ADVERT, np.arange(1.6, 2.4, 0.04))
    analysed = receiver.get("api/filter-pictures/listed", params={"view": "analysed"})
    assert Image.open(io.BytesIO(analysed.content)).size == (256, 144)


def test_an_event_that_is_only_logged_still_has_its_picture(receiver):
    event = wait_for(lambda: receiver.read("api/events", filter="logged")["items"])[-1]
    assert event["recording"] is None
    assert resembles(receiver.get(f"api/events/{event['id']}/picture"), 3, np.arange(0, 3, 0.08))


def test_a_recording_converts_with_its_sound_and_downloads_as_it_is(receiver, airing):
    path = f"api/recordings/{airing['recording_id']}"
    plan = receiver.read(f"{path}/playback")
    with av.open(io.BytesIO(receiver.get(f"{path}/playback/1").content)) as segment:
        assert {stream.codec_context.name for stream in segment.streams} == {"h264", "aac"}
        assert max(frame.to_ndarray().max() for frame in segment.decode(audio=0)) > 0.002
    assert receiver.get(f"{path}/playback/{plan['segments']}").status_code == 404

    download = receiver.get(f"{path}/download")
    assert download.content == Path(airing["recording"]).read_bytes()
    assert download.headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''")


def test_an_example_taken_from_a_recording_is_found_there_by_a_trial(receiver, airing):
    start_s = airing["recording_offset_s"] + 0.5
    trial = f"api/recordings/{airing['recording_id']}/trial"
    for length_s, kind in ((3, "clip"), (None, "image")):
        source = {"recording": airing["recording_id"], "start_s": start_s, "length_s": length_s}
        example = receiver.call("POST", "api/examples/from-recording", json=source)
        matches = receiver.call("POST", trial, json={"example": example["id"]})["matches"]
        assert example["kind"] == kind
        # The advert loops, so the recording may hold other airings too.
        assert sum(match["start_s"] - 0.4 < start_s < match["end_s"] for match in matches) == 1
    assert receiver.call("POST", trial, json={"filter": "listed"})["matches"] == []


def test_an_example_can_be_taken_from_the_air(receiver, airing):
    source = {"channel": CHANNEL, "length_s": 3}
    example = receiver.call("POST", "api/examples/from-channel", json=source)
    assert example["duration_s"] == pytest.approx(3, abs=0.3)


def test_reports_and_exports_count_the_airing_and_the_time_not_watched(receiver, airing):
    today = datetime.now(UTC).date()
    days = {"first_day": today - timedelta(days=1), "last_day": today, "zone": "UTC"}
    report = receiver.read("api/report", filter="advert", **days)
    assert sum(day["whole"] for day in report["days"]) >= 1
    assert sum(report["not_watched"].values()) == pytest.approx(
        sum(row["not_watched_s"] for row in report["rows"]), abs=2
    )

    text = receiver.get("api/exports/report", params=days).content.decode("utf-8-sig")
    channels = {row["channel"] for row in csv.DictReader(io.StringIO(text))}
    assert channels - {""} == {f"'{CHANNEL}", "Silent"}
    assert airing["id"] in [e["id"] for e in receiver.read("api/exports/events", format="json")]
    assert receiver.get("api/report", params=days | {"zone": "Nowhere"}).status_code == 422


def test_names_are_matched_loosely_combined_or_refused(receiver, airing):
    wait_for(lambda: receiver.read("api/events", filter="logged")["items"])
    both = receiver.read("api/events", filter=[" AD vert", "Logged"])["items"]
    assert {event["filter"] for event in both} == {"advert", "logged"}
    assert receiver.read("api/names/filters", search="L")["names"] == ["listed", "logged"]

    today = datetime.now(UTC).date()
    days = {"first_day": today - timedelta(days=1), "last_day": today + timedelta(days=1)}
    days["zone"] = "Asia/Calcutta"
    report = receiver.read("api/report", channel=["silent", CHANNEL], filter="advert", **days)
    assert {row["channel"] for row in report["rows"]} == {"Silent", CHANNEL}
    assert report["time_zone"] == "Asia/Calcutta"
    assert report["channel_time_s"] < 2 * 3600  # time before the first start is no outage

    for path, query in [("report", days), ("exports/report", days), ("exports/events", {})]:
        refusal = receiver.get(f"api/{path}", params=query | {"filter": "adv"})
        assert refusal.status_code == 422
        assert "did you mean 'advert'" in refusal.json()["fields"]["filter"]
    assert receiver.get("api/recordings", params={"channel": "Sil"}).status_code == 422
    assert receiver.get("api/events", params={"limit": [1, 2]}).status_code == 422


def test_an_airing_on_the_air_is_neither_whole_nor_partial(receiver):
    noon = datetime(2021, 3, 4, 12, tzinfo=UTC).timestamp()
    with closing(connect(receiver.state_dir)) as db:
        Event(-1, "Silent", "advert", noon, noon + 1, 1, open=True, whole=False).save(db)
        (day,) = receiver.read("api/report", first_day="2021-03-04", last_day="2021-03-04")["days"]
        db.execute("DELETE FROM events WHERE id = -1")
    assert (day["whole"], day["partial"], day["on_air"]) == (0, 0, 1)


def test_an_animated_gif_is_a_clip_that_plays(receiver, folder):
    frames = [Image.fromarray(frame) for frame in footage.frames([(OTHER, 2)], fps=5)]
    frames[0].save(folder / "a.gif", save_all=True, append_images=frames[1:], duration=200)
    example = receiver.call("POST", "api/examples", data=(folder / "a.gif").read_bytes())
    assert (example["kind"], example["duration_s"]) == ("clip", pytest.approx(2, abs=0.2))
    segment = receiver.get(f"api/examples/{example['id']}/playback/0").content
    with av.open(io.BytesIO(segment)) as played:
        last = list(played.decode(video=0))[-1].to_ndarray(format="rgb24")
    assert np.abs(last.astype(int) - footage.picture(OTHER, 1.8)).mean() < 10


def test_events_are_paged_and_counted_on_the_timeline(receiver, airing):
    wait_for(lambda: len(receiver.read("api/events")["items"]) > 1)
    until = datetime.fromisoformat(airing["start"]) + timedelta(seconds=6)
    period = {"since": (until - timedelta(hours=1)).isoformat(), "until": until.isoformat()}
    wait_for(lambda: receiver.read("api/events", since=period["until"])["items"])
    whole = [event["id"] for event in receiver.read("api/events", **period)["items"]]

    paged, page = [], {"next": None}
    while not paged or page["next"]:
        page = receiver.read("api/events", limit=1, before=page["next"], **period)
        paged += [event["id"] for event in page["items"]]

    timeline = receiver.read("api/timeline", slices=4, **period)
    assert paged == whole
    assert timeline["counts"] == timeline["lanes"][0]["counts"] == [0, 0, 0, len(whole)]


def test_metrics_parse_and_name_the_channel(receiver, airing):
    families = {f.name: f for f in text_string_to_metric_families(receiver.get("metrics").text)}
    watched = {s.labels["channel"]: s.value for s in families["stbfilter_channel_watched"].samples}
    assert watched == {CHANNEL: 1, "Silent": 0}
    assert families["stbfilter_filters_failed"].samples[0].value == 1
    assert 0 <= receiver.read("api/system")["distances_saved"] <= 1


def test_what_the_config_file_lists_is_read_only(receiver):
    assert "missing.jpg" in receiver.read("api/filters/missing")["error"]
    for path in ("api/filters/listed", "api/channels/Silent"):
        assert receiver.patch(path, json={"enabled": False}).status_code == 409
        assert receiver.delete(path).status_code == 409


def test_a_bad_upload_is_refused_with_its_cause_and_leaves_nothing(receiver, folder):
    blank = footage.still(folder / "blank.png", footage.BLACK).read_bytes()
    reference = f"ffconcat version 1.0\nfile '{folder / 'ad.mp4'}'\n".encode()
    for data, cause in [(blank, "is blank"), (b"", "not a picture"), (reference, "not a")]:
        response = receiver.post("api/examples", data=data)
        assert response.status_code == 422
        assert cause in response.json()["error"] and str(folder) not in response.text
    assert not list(receiver.state_dir.rglob("*.part"))


def test_an_oversized_upload_is_refused_before_it_is_sent(receiver):
    with socket.create_connection(("127.0.0.1", int(receiver.url.split(":")[2][:-1]))) as link:
        head = f"Host: x\r\nAuthorization: Bearer {receiver.token}\r\nContent-Length: {10**10}"
        link.sendall(f"POST /api/examples HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert b" 413 " in link.recv(100)


def test_a_deleted_recording_leaves_its_event(receiver, airing):
    path = f"api/recordings/{airing['recording_id']}"
    assert receiver.call("PATCH", path, json={"pinned": True})["pinned"]
    assert [r["filters"] for r in receiver.read("api/recordings", pinned=True)["items"]] == [
        ["advert"]
    ]
    assert receiver.get(f"api/events/{airing['id']}/picture").ok

    receiver.call("DELETE", path)

    assert not Path(airing["recording"]).exists()
    assert receiver.read(f"api/events/{airing['id']}")["recording"] is None
    assert receiver.get(f"api/events/{airing['id']}/picture").ok


def test_what_is_made_in_the_panel_outlasts_a_restart(tmp_path):
    still = footage.still(tmp_path / "still.jpg", OTHER)
    playlist = f"#EXTINF:0,Één\n{free_address()}\n#EXTINF:0,Web\nodd://127.0.0.1/a".encode("cp1252")
    with receiving(tmp_path) as receiver:
        assert "encoding" in receiver.post("api/playlists", data=playlist).json()["error"]
        read = receiver.call("POST", "api/playlists?encoding=cp1252", data=playlist)
        assert [line["line"] for line in read["skipped"]] == [4]
        channel = {key: read["entries"][0][key] for key in ("name", "url")}
        assert receiver.post("api/imports", json={"channels": [channel] * 2}).status_code == 409
        receiver.call("POST", "api/imports", json={"channels": [channel]})
        for name in ("kept", "dropped"):
            receiver.add_filter(name, still, channels=["Één"], after_s=1800)
        receiver.call("PATCH", "api/filters/kept", json={"sensitivity": "loose"})
        assert receiver.patch("api/filters/kept", json={"channels": ["Een"]}).status_code == 422
        receiver.call("DELETE", "api/filters/dropped")

    with receiving(tmp_path) as receiver:
        assert receiver.passwords == []
        (kept,) = receiver.read("api/filters")["items"]
        assert (kept["sensitivity"], kept["after_s"], kept["error"]) == ("loose", 1800, None)
        assert [channel["name"] for channel in receiver.read("api/channels")["items"]] == ["Één"]
        receiver.call("DELETE", "api/filters/kept")
        assert not list((receiver.state_dir / "examples").iterdir())
