"""The pages, in Chromium, against the real daemon."""

import asyncio
import csv
import re
import threading
from contextlib import contextmanager

import aiohttp
import pytest
from aiohttp import web
from playwright.sync_api import expect, sync_playwright
from yarl import URL

from tests.support import footage
from tests.support.panel import ADVERT, OTHER, broadcasting, free_address, receiving

PATIENCE_MS = 90_000
CHANNEL = "News <img src=x>"
VIDEO = "document.querySelector('video')"

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    with receiving(tmp_path_factory.mktemp("receiver")) as running:
        yield running


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """`page.errors` collects what the console shows in red."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        yield page


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def wait_until(page, condition):
    for _ in range(PATIENCE_MS // 100):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"never true: {condition}")


def choose(page, button, files):
    with page.expect_file_chooser() as chooser:
        click(page, button)
    chooser.value.set_files(files)


def test_from_logging_in_to_a_report_of_what_aired(receiver, page, tmp_path):
    with broadcasting(tmp_path) as address:
        page.goto(receiver.url)
        page.get_by_label("Password").fill(receiver.passwords[0])
        click(page, "Log in")

        click(page, "Add channel")
        page.get_by_label("Name", exact=True).fill(CHANNEL)
        page.get_by_label("Address").fill(address)
        click(page, "Add")
        expect(page.get_by_role("article").filter(has_text=CHANNEL)).to_contain_text("Watching")
        expect(page.locator("article img.loaded")).to_be_visible()

        click(page, "Filters", "link")
        choose(page, "Upload", footage.video(tmp_path / "spot.mp4", [(ADVERT, 4)]))
        expect(page.get_by_alt_text("As it is analysed")).to_contain_class("loaded")
        page.get_by_label("Seconds before").fill("2")
        page.get_by_label("Seconds after").fill("0")
        click(page, "Save")
        expect(page.get_by_role("article")).to_contain_text("spot")

        # The page's own timer is stopped, so only the live stream can bring the event.
        page.evaluate("window.setInterval = () => 0; 0")
        click(page, "Events", "link")
        page.get_by_role("article").filter(has_text="Whole").get_by_role("button").last.click()
        wait_until(page, f"{VIDEO}?.currentTime > 0.5 && {VIDEO}.webkitAudioDecodedByteCount > 0")

    page.evaluate(f"{VIDEO}.currentTime = {VIDEO}.duration - 0.7")
    wait_until(page, f"{VIDEO}.ended && {VIDEO}.videoWidth == {footage.SIZE[0]}")
    click(page, "Close")

    click(page, "Reports", "link")
    expect(page.get_by_role("table")).to_contain_text("spot")
    with page.expect_download() as download:
        click(page, "Export CSV", "link")
    with download.value.path().open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["filter"] == "spot"]
    assert rows[0]["channel"] == CHANNEL
    assert sum(int(row["whole"]) for row in rows) >= 1

    click(page, "Recordings", "link")
    expect(page.locator("article img.loaded").first).to_be_visible()
    click(page, "System", "link")
    expect(page.get_by_role("main")).to_contain_text("1 channel and 1 filter")
    assert page.errors == []


@contextmanager
def proxy(target, prefix):
    """A reverse proxy that serves `target` under a path prefix."""

    async def forward(request):
        url = URL(target + request.raw_path.removeprefix(prefix), encoded=True)
        body = await request.read()
        async with aiohttp.request(request.method, url, headers=request.headers, data=body) as got:
            response = web.StreamResponse(status=got.status, headers=got.headers)
            await response.prepare(request)
            async for chunk in got.content.iter_any():
                await response.write(chunk)
        return response

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()

    app = web.Application()
    app.router.add_route("*", prefix + "{rest:.*}", forward)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}{prefix}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def test_a_link_a_playlist_and_many_files_under_a_path_prefix(receiver, page, tmp_path):
    playlist = tmp_path / "list.m3u"
    playlist.write_text("".join(f"#EXTINF:0,{name}\n{free_address()}\n" for name in ("One", "Two")))
    stills = [
        footage.still(tmp_path / f"{name}.png", seed)
        for name, seed in [("first", OTHER), ("black", footage.BLACK), ("last", OTHER + 1)]
    ]
    with proxy(receiver.url, "/tv/") as url:
        page.goto(f"{url}login#{receiver.credentials.new_login_code()}")
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        assert page.url == url
        assert [cookie["path"] for cookie in page.context.cookies()] == ["/tv"]

        choose(page, "Import M3U", playlist)
        page.get_by_role("checkbox", name="Two").check()
        click(page, "Add ticked channels")
        expect(page.get_by_role("article").filter(has_text="Two")).to_be_visible()
        assert receiver.read("api/channels", search="One")["total"] == 0

        click(page, "Filters", "link")
        choose(page, "Upload", stills)
        click(page, "Save all")
        expect(page.get_by_role("dialog")).to_contain_text(re.compile("is blank.*Made 2 filters"))
        click(page, "Close")
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            page.get_by_role("switch", name="last is on").uncheck()
        assert not receiver.read("api/filters/last")["enabled"]

        click(page, "Log out")
        expect(page.get_by_label("Password")).to_be_visible()
