"""The auditor's job, as docs/auditing.md tells it, against a real receiver and a live channel."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import av
import numpy as np
import pytest
import requests
from click.testing import CliRunner

from stbfilter.cli.main import stbfilter
from stbfilter.config.tags import remember_tags, tagged_filters
from tests.support import footage
from tests.support.browser import BROWSERS, DESKTOP, launch
from tests.support.panel import ADVERT, OTHER, broadcasting, receiving
from tests.support.receiver import wait_for

DAY_START = (datetime.now(UTC) + timedelta(hours=12)).replace(minute=0)
"""Far from now, so that the whole test falls in one broadcast day."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("auditing")


@pytest.fixture(scope="module")
def receiver(folder):
    for client, spot, seed in ("Acme", "sale", ADVERT), ("Zenith", "launch", OTHER):
        (folder / "spots" / client).mkdir(parents=True)
        footage.video(folder / "spots" / client / f"{spot}.mp4", [(seed, 4)])
    filters = [{"clip": "spots", "tags": "spring", "before": 2, "after": 1}]
    with broadcasting(folder) as address:
        channels = [{"name": "News One", "url": address}]
        settings = {"channels": channels, "filters": filters, "day_start": f"{DAY_START:%H:%M}"}
        with receiving(folder, **settings) as running:
            yield running


@pytest.fixture(scope="module")
def airing(receiver):
    def ended():
        closed = {r["id"] for r in receiver.read("api/recordings")["items"] if not r["open"]}
        events = receiver.read("api/events", tag="acme")["items"]
        recorded = (e for e in events if e["recording_id"] in closed and e["recording_offset_s"])
        return next((e for e in recorded if e["whole"]), None)

    return wait_for(ended, 90)


@pytest.fixture(scope="module")
def sheet(folder, airing):
    start = datetime.fromisoformat(airing["start"])
    rows = [
        f"{start + timedelta(days=days):%d %b %Y;%H:%M:%S};NEWS ONE;Sale" for days in (0, -1, 1)
    ]
    path = folder / "bookings.csv"
    path.write_text("\n".join(["Spring campaign", "", "Air date;Time;Station;Spot", *rows]))
    return path


@pytest.fixture
def run(folder):
    def run(*arguments):
        words = [*map(str, arguments), "--config", str(folder / "stbfilter.yaml")]
        result = CliRunner().invoke(stbfilter, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    return run


def anonymous(url, headers=None):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers=headers, timeout=120)


def test_a_sheet_is_reconciled_alike_by_the_command_and_the_api(receiver, airing, sheet, run):
    options = "--time-zone", "UTC", "--night-dates", "calendar"
    lines = [json.loads(line) for line in run("reconcile", sheet, *options, "--json").splitlines()]
    assert [(line["verdict"], line["event"], line["note"]) for line in lines[:3]] == [
        ("aired", airing["id"], "not checked closely" * (airing["checked"] is False)),
        ("not watched", None, "receiver not running"),
        ("not watched", None, "still to come"),
    ]
    assert {line["verdict"] for line in lines[3:]} <= {"extra"}
    assert run("reconcile", sheet, *options).splitlines()[1].split()[5:7] == ["sale", "aired"]

    reader = {"Authorization": f"Bearer {run('token', 'add', 'client', '--read-only')}"}
    upload = {"data": sheet.read_bytes(), "params": {"zone": "UTC", "night_dates": "calendar"}}
    assert (
        receiver.call("POST", "api/reconcile", headers=reader, **upload)["items"][:3] == lines[:3]
    )
    exported = receiver.post("api/exports/reconcile", **upload).content.decode("utf-8-sig")
    assert next(csv.DictReader(io.StringIO(exported)))["verdict"] == "aired"
    assert "no column" in receiver.post("api/reconcile", data=b"a,b").json()["error"]
    recording = f"api/recordings/{airing['recording_id']}"
    assert receiver.get(recording, headers=reader).status_code == 200
    assert receiver.delete(recording, headers=reader).status_code == 403


def test_airings_are_counted_by_tag_and_broadcast_day(receiver, airing, run):
    day = f"{DAY_START - timedelta(days=1):%F}"
    printed = run("events", "--by-tag", "--date", "today", "--time-zone", "UTC", "--json")
    served = receiver.read("api/report", first_day=day, last_day=day, zone="UTC", by="tag")["rows"]
    for rows in map(json.loads, printed.splitlines()), served:
        counted = [(row["day"], row["tag"], row["whole"] > 0) for row in rows]
        assert counted == [(day, "Acme", True), (day, "Zenith", False), (day, "spring", True)]
    assert run("events", "--tag", "zenith", "--json") == ""
    assert "did you mean 'Acme'" in receiver.get("api/events?tag=acne").json()["error"]
    remember_tags(receiver.state_dir, [])
    assert tagged_filters(receiver.state_dir, [])["spring"] == ("launch", "sale")


def test_a_link_opens_the_airing_alone_until_it_is_revoked(receiver, airing, run, folder):
    link = receiver.call("POST", f"api/events/{airing['id']}/links", json={})
    clip, picture = (anonymous(receiver.url + link[part]) for part in ("clip", "picture"))
    assert [r.headers["Content-Type"] for r in (clip, picture)] == ["video/mp4", "image/jpeg"]
    header, *rows = run("events").splitlines()
    assert str(airing["id"]) in [row[header.index("Event") :].split()[0] for row in rows]
    run("proof", "clip", airing["id"], folder / "proof.mp4")
    for source in io.BytesIO(clip.content), folder / "proof.mp4":
        with av.open(source) as proof:
            assert proof.streams.audio and 3.2 < proof.duration / 1e6 <= 4
            frames = [frame.to_ndarray(format="rgb24") for frame in proof.decode(video=0)]
        for frame, times_s in (
            (frames[0], np.arange(0, 1, 0.04)),
            (frames[-1], np.arange(3, 4, 0.04)),
        ):
            shown = frame[: footage.SIZE[1]].astype(int)
            assert min(np.abs(shown - footage.picture(ADVERT, t)).mean() for t in times_s) < 10

    assert anonymous(f"{receiver.url}api/events/{airing['id']}/proof").status_code == 401
    printed = receiver.url + "proof/" + run("proof", "link", airing["id"]).partition("/proof/")[2]
    assert anonymous(printed).content == clip.content
    run("proof", "revoke", airing["id"])
    assert [anonymous(u).status_code for u in (printed, receiver.url + link["picture"])] == [
        404
    ] * 2
    opened = anonymous(printed, headers={"Accept": "text/html,*/*"})
    assert opened.text.startswith("this link is wrong, too old or revoked")


def test_the_page_judges_a_sheet_and_shares_a_proof(receiver, airing, sheet, program):
    with launch(BROWSERS[0], program) as tab:
        tab.resize(DESKTOP)
        tab.load(f"{receiver.url}login#{receiver.credentials.new_login_code()}")
        tab.expect(".connection", "Live")
        tab.go("reports?by=tag&tag=acme")
        tab.expect("table", "Tag.*Acme")
        tab.go("bookings?zone=UTC&night_dates=calendar")
        tab.upload("Choose a sheet", sheet)
        tab.expect("tbody", "Aired.*receiver not running.*still to come")
        foreign = sheet.with_name("foreign.csv")
        foreign.write_text("Date;Time;Channel;Zzz\n2027-01-31;20:15;News One;Sale of the autumn")
        tab.upload("Choose a sheet", foreign)
        tab.expect("main", "no column for the spot")
        tab.type("Spot column", "zzz")
        tab.expect("tbody", "Sale of the autumn")
        tab.go("bookings?zone=UTC&night_dates=calendar")
        # A long note must not push the verdicts' proofs out of sight.
        misspelt = sheet.with_name("misspelt.csv")
        misspelt.write_text(f"{sheet.read_text()}\n2027-01-31;20:15;News One;Sale of the spring")
        tab.upload("Choose a sheet", misspelt)
        tab.expect("tbody", "never been a filter")
        assert tab.run(
            "const e = document.querySelector('.scroller'); return e.scrollWidth <= e.clientWidth"
        )
        tab.click("Proof")
        tab.click("Make a link")
        link = tab.value("Clip")
        assert tab.run("return errors") == []
        tab.load(link)
        tab.wait("document.querySelector('video')?.currentTime > 0.2")
