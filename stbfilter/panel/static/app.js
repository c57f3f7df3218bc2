// The shell: logging in, navigation, the theme and the live connection.

import { get, live, send } from "./api.js";
import { fill, h, icon, showList } from "./dom.js";
import { followExamples } from "./examples.js";
import { sentence, time } from "./format.js";
import { follow, listen, stopListening } from "./live.js";
import { link, Page } from "./page.js";
import bookings from "./pages/bookings.js";
import channels from "./pages/channels.js";
import discover from "./pages/discover.js";
import events from "./pages/events.js";
import filters from "./pages/filters.js";
import login from "./pages/login.js";
import recordings from "./pages/recordings.js";
import reports from "./pages/reports.js";
import system from "./pages/system.js";
import { button, notice } from "./widgets.js";

const PAGES = { channels, filters, discover, events, recordings, reports, bookings, system };
const ALARMS_MS = 15000;

const main = h("main", { tabIndex: -1 });
const [alarms, offline] = [h("div.alarms"), h("div.alarms")];
const connection = h("span.connection", { role: "status" });
const tabs = Object.keys(PAGES).map((name) =>
  h("a", { href: link(name) }, icon(name), h("span", null, sentence(name))),
);
let page = null;
let session = new AbortController();
let heardAt = Date.now();

function leavePage() {
  page?.leave();
  page = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function showPage() {
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(PAGES, path) ? path : "channels";
  leavePage();
  page = new Page(name, Object.fromEntries(new URLSearchParams(query)));
  for (const tab of tabs) tab.ariaCurrent = tab.hash === link(name) ? "page" : null;
  document.title = `${sentence(name)} · stbfilter`;
  fill(main, PAGES[name](page)).focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

function showPanel() {
  const brand = h("div.brand", null, h("img", { src: "static/logo.svg", alt: "" }), "stbfilter");
  const tools = h(
    "div.tools",
    null,
    connection,
    button("Light or dark", switchTheme, { symbol: "theme", bare: true }),
    button("Log out", logOut, { symbol: "leave", bare: true }),
  );
  const sidebar = h("header.sidebar", null, brand, h("nav", null, tabs), tools);
  fill(document.body, sidebar, h("div.content", null, offline, alarms, main));
  showPage();
  session = new AbortController();
  follow(showAlarms, { topics: ["alarm"], periodMs: ALARMS_MS, signal: session.signal });
  followExamples(session.signal);
  listen();
}

function showLogin(problem) {
  leavePage();
  stopListening();
  session.abort();
  document.title = "Log in · stbfilter";
  fill(document.body, login(showPanel, problem)).querySelector("[type=password]").focus();
}

async function logOut() {
  await send("DELETE", "session");
  showLogin();
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = style.colorScheme = dark ? "light" : "dark";
}

async function showAlarms(signal) {
  const answer = await get("api/alarms", {}, signal);
  showList(alarms, answer.alarms, { build: (alarm) => notice(alarm) });
}

function showConnection({ detail: connected }) {
  connection.textContent = connected ? "Live" : "Offline";
  document.body.classList.toggle("stale", !connected);
  const since = `The receiver has not answered since ${time(heardAt)}.`;
  fill(offline, !connected && notice(`${since} What you see may no longer be true.`));
}

/** A login link is `login#CODE`. Browsers never send that part, so no log holds the code. */
async function start() {
  const code = location.pathname.endsWith("/login") && location.hash.slice(1);
  if (location.pathname.endsWith("/login")) history.replaceState(null, "", ".");
  try {
    let { logged_in: loggedIn } = await get("session");
    if (code && !loggedIn) {
      await send("POST", "session", { code });
      loggedIn = true;
    }
    if (loggedIn) showPanel();
    else showLogin();
  } catch (error) {
    showLogin(error.message);
  }
}

live.addEventListener("logged-out", () => page && showLogin());
live.addEventListener("beat", () => (heardAt = Date.now()));
live.addEventListener("connection", showConnection);
window.addEventListener("hashchange", () => page && showPage());
// A browser allows six connections to a host, so hidden tabs give theirs up.
document.addEventListener("visibilitychange", () => {
  if (page) (document.hidden ? stopListening : listen)();
});
// A file dropped beside its target would otherwise replace the panel.
for (const type of ["dragover", "drop"]) {
  window.addEventListener(type, (event) => event.preventDefault());
}
document.documentElement.style.colorScheme = localStorage.theme ?? "";
start();
