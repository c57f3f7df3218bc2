"""Chromium and Firefox through Selenium, and a proxy that can spoil their requests."""

import asyncio
import os
import re
import threading
from contextlib import contextmanager, suppress

import aiohttp
from aiohttp import web
from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
)
from selenium.webdriver.common.keys import Keys
from yarl import URL

from tests.support.receiver import wait_for

BROWSERS = os.environ.get("STBFILTER_BROWSERS", "chromium").split(",")
PATIENCE_S = 60
DESKTOP, PHONE = (1280, 900), (390, 800)

_CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--mute-audio", "--autoplay-policy=no-user-gesture-required", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "media.autoplay.default": 0,
    "media.cubeb.force_mock_context": True,  # there may be no sound card
    "dom.ipc.processPrelaunch.enabled": False,
}
# Notes uncaught errors, and keeps the system's file chooser shut.
_PREPARE = """
    window.errors = [];
    addEventListener("error", (event) => errors.push(event.message));
    addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
    addEventListener("securitypolicyviolation", (event) => errors.push(event.violatedDirective));
    addEventListener("click", (e) => e.target.type === "file" && e.preventDefault(), true);
"""
# As a person finds things: by their words, in the dialog that is on top.
_FIND = """
    const [selector, name] = arguments;
    const label = (e) => e.labels?.[0]?.querySelector("span").textContent;
    const words = (e) => [e.ariaLabel, e.textContent, label(e)];
    const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    return [...scope.querySelectorAll(selector)].find(
        (e) => e.checkVisibility() && (!name || words(e).some((text) => text?.trim() === name)));
"""
_PASSING = (
    StaleElementReferenceException,
    ElementClickInterceptedException,
    ElementNotInteractableException,
)


@contextmanager
def launch(name, program):
    """The programs' paths are given, so Selenium downloads nothing."""
    if name == "chromium":
        options, service = webdriver.ChromeOptions(), webdriver.ChromeService
        options.binary_location, driver = program("chromium"), program("chromedriver")
        for flag in _CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
    else:
        options, service = webdriver.FirefoxOptions(), webdriver.FirefoxService
        options.binary_location, driver = program("firefox-esr"), program("geckodriver")
        options.add_argument("-headless")
        for preference in _FIREFOX_PREFERENCES.items():
            options.set_preference(*preference)
    options.enable_bidi = True
    kind = webdriver.Chrome if name == "chromium" else webdriver.Firefox
    with kind(options=options, service=service(executable_path=driver)) as running:
        yield Tab(running)


class Tab:
    """Each method waits for what it needs."""

    def __init__(self, driver):
        self.driver = driver

    def load(self, url):
        self.driver.get(url)
        self.run(_PREPARE)

    def go(self, page):
        """Opens a page of the panel anew."""
        self.run(
            "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('hashchange'))",
            f"#/{page}",
        )

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait(self, condition):
        """The first true value of a function, or of an expression in JavaScript."""

        def attempt():
            with suppress(*_PASSING):
                return condition() if callable(condition) else self.run(f"return {condition}")

        try:
            return wait_for(attempt, PATIENCE_S, 0.05)
        except AssertionError:
            shown = " ".join((self.text("dialog") or self.text("main")).split())
            raise AssertionError(f"never true: {condition}\n{shown[:1000]}") from None

    def find(self, selector, name=""):
        return self.wait(lambda: self.run(_FIND, selector, name))

    def click(self, name, selector="button, a, summary"):
        def attempt():
            if found := self.run(_FIND, selector, name):
                self.run("arguments[0].scrollIntoView({block: 'center'})", found)  # clear of bars
                found.click()
            return found

        self.wait(attempt)

    def field(self, label):
        return self.find("input, select, textarea", label)

    def value(self, label):
        return self.field(label).get_property("value")

    def type(self, label, *keys):
        field = self.field(label)
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(Keys.BACKSPACE, *keys)

    def pick(self, label, value):
        """For a menu or a date, whose keys depend on the browser and its language."""
        script = """arguments[0].value = arguments[1];
            for (const type of ["input", "change"])
                arguments[0].dispatchEvent(new Event(type, {bubbles: true}))"""
        self.run(script, self.field(label), value)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def upload(self, button, *files):
        self.click(button)
        chooser = self.wait("document.querySelector('input[type=file]')")
        chooser.send_keys("\n".join(map(str, files)))

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.innerText)"""
        return self.run(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def expect(self, selector, pattern):
        return self.wait(lambda: re.search(pattern, self.text(selector), re.DOTALL))

    def count(self, selector, wanted):
        self.wait(lambda: len(self.texts(selector)) == wanted)


class Proxy:
    """A reverse proxy under a path prefix.

    `faults` maps a pattern to an async function. For a request whose method and path fit, that is
    awaited first, and a status that it returns is the answer.
    """

    def __init__(self, target, prefix):
        self.faults, self._target, self._prefix = {}, target, prefix

    def __enter__(self):
        app = web.Application(client_max_size=10**8)
        app.router.add_route("*", self._prefix + "{rest:.*}", self._forward)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._runner.setup())
        self._await(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}{self._prefix}"
        return self

    def __exit__(self, *_):
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _await(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _forward(self, request):
        path, body = request.raw_path.removeprefix(self._prefix), await request.read()
        for pattern, fault in list(self.faults.items()):
            if re.search(pattern, f"{request.method} {path}") and (status := await fault()):
                return web.Response(status=status)
        url = URL(self._target + path, encoded=True)
        async with aiohttp.request(request.method, url, headers=request.headers, data=body) as got:
            response = web.StreamResponse(status=got.status, headers=got.headers)
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in got.content.iter_any():
                    await response.write(chunk)
        return response
